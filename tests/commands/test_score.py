import pytest

from tests.experiment.runs import train_here
from tests.tables import predictions_of, write_experiment

CLASSES = "1,0,1,0,0.05,0.95,0,0.3,0.9,-0.1 2,0,0,1,0.1,0.8,0.1,0.27,0.1,0.78"
THREE = "y,a,b,c,p0,p1,p2,l0,l1,l2 " + CLASSES
TRUE_FALSE = "y,p T,T F,T F,F T,T T,F T,F"


def score(cli, rows, options):
    cli.write("p.csv", rows.replace(" ", "\n") + "\n")
    truth = [] if "--truth" in options else ["--truth", "y"]
    return ["score", "p.csv", *truth, *options.split()]


@pytest.mark.parametrize(
    ("rows", "options", "expected"),
    [
        (
            "y,p 3,2.5 -0.5,0 2,2 7,8",
            "--prediction p",
            {"mae": 0.5, "mse": 0.375, "rmse": 0.6123724},
        ),
        ("y,p 0,0.1 0,0.2 1,0.7 1,0.99", "--probability p", {"log_loss": 0.173807}),
        ("y,p 0,0 0,0 1,1 1,1", "--probability p", {"log_loss": 0}),
        ("y,p 0,0.9 0,0.85 1,0.17 1,0.05", "--probability p", {"log_loss": 2.24185}),
        (THREE, "--probability p0,p1,p2", {"log_loss": 1.176939}),
        (THREE, "--truth a,b,c --probability p0,p1,p2", {"log_loss": 1.176939}),
        (THREE, "--logits l0,l1,l2", {"log_loss": 0.697959}),
        (THREE, "--truth a,b,c --logits l0,l1,l2", {"log_loss": 0.697959}),
        ("y,p 2,0 0,1 2,2 2,2 0,0 1,1", "--prediction p", {"accuracy": 4 / 6}),
        ("y,p Yes,yes No,no No,YES", "--prediction p", {"accuracy": 2 / 3}),
        (TRUE_FALSE, "--prediction p", {"precision": 2 / 3, "recall": 1 / 2}),
        (TRUE_FALSE, "--prediction p --positive F", {"precision": 1 / 3, "recall": 1 / 2}),
        (
            "y,p " + "0,0 " * 90 + "0,1 " + "1,0 " * 8 + "1,1",
            "--prediction p",
            {"accuracy": 0.91, "precision": 0.5, "recall": 1 / 9},
        ),
    ],
)
def test_published_worked_examples(cli, rows, options, expected):
    scores = cli.json(*score(cli, rows, options))["metrics"]["validation"]
    assert {name: scores[name]["value"] for name in expected} == pytest.approx(expected, abs=5e-6)


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (
            "y,probability_dog,probability_cat cat,0.2,0.8 dog,0.8,0.2",
            "--probability probability_dog,probability_cat",
        ),
        ("y,probability_cat cat,0.8 dog,0.2", "--probability probability_cat"),
        ("y,probability_cat cat,0.8 dog,0.2", "--probability probability_cat --positive dog"),
        ("y,p cat,0.8 dog,0.2 eel,0.2", "--probability p --positive cat"),
        ("y,p 1.0,1.386294 0.0,-1.386294", "--logits p"),
        ("y,p 0,0.2 0,0.2", "--probability p"),
        ("y,p_churned churned,0.8 stayed,0.2", "--probability p_churned"),
        ("y,P(Churned) churned,0.8 stayed,0.2", "--probability P(Churned) --positive stayed"),
        ("y,probability_yes Yes,0.8 NO,0.2 no,0.2", "--probability probability_yes"),
        ("y,p Cat,0.8 Dog,0.2", "--probability p --positive cat"),
        ("y,p0 0,0.8 1,0.2", "--probability p0"),
        ("y,p1,p0 0,0.2,0.8 1,0.8,0.2", "--probability p1,p0"),
        (
            "y,.pred_b,.pred_c,.pred_a a,0.1,0.1,0.8 b,0.8,0,0.2",
            "--probability .pred_b,.pred_c,.pred_a",
        ),
        ("y,probability_+ve '+ve,0.8 -ve,0.2", "--probability probability_+ve"),
    ],
)
def test_columns_find_their_classes(cli, rows, options):
    scores = cli.json(*score(cli, rows, options))["metrics"]["validation"]
    assert scores["log_loss"]["value"] == pytest.approx(0.223144, abs=1e-6)


@pytest.mark.parametrize(
    ("rows", "options", "expected"),
    [
        ("y,p 0,0.5 1,1.7", "--probability p", "row 3, column 'p': '1.7'"),
        ("y,p,q 0,0.5,0.5 1,0.2,0.2", "--probability p,q", "add up to 1"),
        ("y,p,q No,0.5,0.5 Yes,0.2,0.8", "--probability p,q", "probability_<class>"),
        ("y,p a,0.5 b,0.1 c,0.3", "--probability p", "--positive"),
        ("y,pred red,0.5 blue,0.1", "--probability pred", "Say which with --positive"),
        ("y,p_not_sold sold,0.5 kept,0.1", "--probability p_not_sold", "Say which"),
        ("y,forest_no no,0.5 yes,0.1", "--probability forest_no", "Say which"),
        ("y,p 1.5,2 2.5,", "--prediction p", "row 3, column 'p'"),
        ("y,p 1.5,2 2.5,-3", "--prediction p --metrics rmsle", "negative"),
        ("y,p a,a b,b", "--prediction p --metrics roc_auc", "--probability"),
        ("a,b,p 1,1,0 0,1,1", "--truth a,b --prediction p", "one-hot"),
        ("y,p 1.5,2 2.5,1e300", "--prediction p", "limit"),
        ("y,p 0,False 1,True", "--prediction p", "same way"),
        ("y,p 0,0 1,0.8", "--prediction p --metrics accuracy", "row 3, column 'p': '0.8'"),
        ("y,p 1,1", "--prediction y", "twice"),
        ("y,pred 1,1", "--prediction prde", "'pred'"),
    ],
)
def test_bad_predictions_are_refused(cli, rows, options, expected):
    assert expected in cli.refusal(*score(cli, rows, options))


def test_outside_predictions_pair_with_a_trained_run_by_id(cli):
    trained = train_here(cli, write_experiment(cli, "bought"))
    shuffled = predictions_of(cli, trained).sample(frac=1, random_state=0)
    shuffled.to_csv(cli.folder / "p.csv", index=False)
    options = ["--truth", "truth", "--probability", "probability_Yes"]
    outside = cli.json("score", "p.csv", *options, "--id", "id")
    result = cli.json("compare", trained["id"], outside["id"], "--metric", "roc_auc")
    assert result["difference"]["value"] == 0
    assert "no model" in cli.refusal("predict", outside["id"], "table.csv", "-o", "x.csv")
    assert len(cli.json("report", outside["id"], "--by", "row")["by"]["slices"]) == 5
    assert "--id" in cli.refusal(
        "compare", trained["id"], cli.json("score", "p.csv", *options)["id"]
    )


def test_ids_pair_whether_or_not_they_were_escaped_for_a_spreadsheet(cli):
    rows = "id,y,p " + " ".join(f"{{0}}=A{n},{n}.5,{n + 1}" for n in range(30))
    runs = [
        cli.json(*score(cli, rows.format(mark), "--prediction p --id id")) for mark in ("", "'")
    ]
    assert cli.json("compare", runs[0]["id"], runs[1]["id"])["difference"]["value"] == 0


def test_one_hot_truth_may_be_true_and_false(cli):
    rows = "a,b,p True,False,0 False,True,1 True,False,1"
    run = cli.json(*score(cli, rows, "--truth a,b --prediction p"))
    assert run["class_reports"]["validation"]["confusion_matrix"] == [[1, 1], [0, 1]]


@pytest.mark.parametrize(
    ("rows", "options", "expected"),
    [
        ("y,p 0,0.2 1,0.9", "--logits p", "--probability"),
        ("y,p a,a b,B b,b", "--prediction p", "only in case"),
    ],
)
def test_doubtful_predictions_get_a_note(cli, rows, options, expected):
    assert expected in cli.json(*score(cli, rows, options))["warnings"][0]
