import re
import shutil

import numpy as np
import pandas as pd
import pytest

from mlassess.metrics import METRICS
from mlassess.reports.text import number
from tests.pages import Page, page_of
from tests.tables import AUCTIONS, DIGITS, customers, predictions_of, write_experiment

CURVES = {"confusion-validation", "roc", "precision-recall", "calibration", "loss"}
ERRORS = {"predicted-against-actual", "residuals", "residual-sizes"}
FOREST = {"ensemble-size", "ensemble-spread", "ensemble-correlation"}
LARGEST_PAGE = 2_000_000

pytestmark = pytest.mark.slow


def test_a_page_needs_only_the_run_and_opens_with_the_answer(cli):
    run = cli.json("train", AUCTIONS, "model.n_estimators=10", "gates=[{metric: rmsle, max: 0.9}]")
    cli("explain", "latest")
    worst = predictions_of(cli, run).set_index("id")
    worst = np.abs(np.log1p(worst["truth"]) - np.log1p(worst["prediction"])).idxmax()
    copy = shutil.move(cli.folder / run["path"], cli.folder / "elsewhere")
    model = [path for path in copy.iterdir() if path.name.startswith(("model", "predictor"))]
    assert model
    for path in model:
        path.unlink()

    page = page_of(cli, "report", copy, "--plots", "plots")
    score = run["metrics"]["validation"]["rmsle"]
    answer = "validation rmsle {} 95%: {} to {} baseline rmsle {}".format(
        *map(number, [*score.values(), run["metrics"]["baseline"]["rmsle"]["value"]])
    )
    assert page.text.index(answer) < page.text.index("gates passed") < page.text.index("Scores")
    assert page.text.index("It relies most on “machine”") < page.text.index(answer)
    assert re.search(rf"error machine age \w+ {worst} [\d,]+ [\d,]+ [-+]\d+% ", page.text)
    # The strongest column's range is on the axis of the weakest too.
    dependences = [name for name in page.figures if name.startswith("dependence")]
    assert all({"20k", "60k"} <= set(page.labels(name)) for name in dependences)
    assert f"mlassess reproduce {run['id']}" in page.text and "n_estimators: 10" in page.text
    expected = {"rows-over-time", "error-over-time", "importance", "dependence-1"}
    assert expected | ERRORS | FOREST <= set(page.figures)
    assert {"train", "validation", "sealed test"} <= set(page.labels("rows-over-time"))
    plots = {path.name: path.read_bytes()[:4] for path in (cli.folder / "plots").iterdir()}
    assert plots == {f"{name}.png": b"\x89PNG" for name in [*page.figures, "tree"]}


def test_images_are_shown_with_their_most_confident_mistakes(cli):
    run = cli.json("train", DIGITS, "model.n_estimators=10")
    cli("explain", "latest")
    cli("test", "latest")
    page = page_of(cli, "report", "latest")
    pictures = {"images", "mistakes", "pixel-map", "confusion-test"}
    assert set(page.figures) == CURVES | FOREST | pictures
    wrong = predictions_of(cli, run).query("truth != prediction")
    first = wrong.loc[wrong.filter(like="probability_").max(axis=1).idxmax()]
    assert page.labels("mistakes")[0] == f"{first['truth']} → {first['prediction']}"


def test_without_validation_rows_the_page_says_what_it_shows(cli):
    cli("train", DIGITS, "model.n_estimators=5", "split.type=none")
    page = page_of(cli, "report", "latest")
    assert "its out-of-bag predictions" in page.text
    assert {"confusion-out-of-bag", "mistakes"} <= set(page.figures)

    cli("train", write_experiment(cli, model="sgd", split={"type": "none"}, repeats=1))
    page = page_of(cli, "report", "latest")
    assert "looks better than it is" in page.text and set(page.figures) == ERRORS


def test_the_threshold_in_use_is_marked(cli):
    split = {"type": "time", "column": "day", "folds": 3}
    config = write_experiment(cli, "bought", split=split, threshold={"min_recall": 0.9})
    run = cli.json("train", config)
    page = page_of(cli, "report", "latest")
    assert f"threshold {run['threshold']['value']:.3g}" in page.labels("threshold")
    assert {"fold-spans", "fold-scores"} | CURVES | FOREST <= set(page.figures)

    page = page_of(cli, "report", "latest", "--threshold", 0.75)
    assert "threshold 0.75" in page.labels("threshold")
    rows = predictions_of(cli, run)
    counts = pd.crosstab(rows["truth"], rows["probability_Yes"] >= 0.75).to_numpy().ravel()
    shown = [label for label in page.labels("confusion-validation") if label.isdigit()]
    assert shown == list(map(str, counts))
    assert "ensemble-size" not in page.figures  # it was measured at the other threshold


def test_scores_that_are_no_probabilities_get_no_calibration(cli):
    model = {"type": "sgd", "loss": "hinge"}
    cli("train", write_experiment(cli, "bought", model=model, repeats=1))
    figures = set(page_of(cli, "report", "latest").figures)
    assert figures == {
        "confusion-validation",
        "roc",
        "precision-recall",
        "threshold",
        "gains",
        "importance",
    }


def test_a_page_explains_its_terms_names_no_folder_and_needs_no_backend(cli):
    config = write_experiment(cli, model="tree", metrics=["mae", "bias"], repeats=1)
    run = cli.json("train", config)
    runs, cli.folder = cli.folder / "runs", cli.folder / "elsewhere"
    cli.folder.mkdir()
    command = ["report", "latest", "--runs-dir", runs, "--html", "page.html"]
    process = cli.start(*command, env={"MPLBACKEND": "inline_of_a_notebook"})
    stdout, stderr = process.communicate()
    assert (process.returncode, stdout) == (0, "") and "Wrote page.html" in stderr
    assert "Traceback" not in stderr

    page = Page(cli.folder / "page.html")
    assert str(runs.parent) not in page.text and "…/table.csv" in page.text
    assert f"mlassess explain {run['id']}" in page.text
    for name, later in (("mae", "Scores"), ("bias", "The run")):
        assert page.text.count(METRICS[name].meaning) == 1
        assert page.text.index(METRICS[name].meaning) < page.text.index(later)
    assert "Nearer 0 is better" in page.text


def test_a_page_of_new_rows_says_whether_the_model_got_worse(cli):
    table = customers().assign(w=lambda rows: rows.index % 3)
    sections = {"dataset": {"weight": "w"}, "repeats": 1}
    trained = cli.json("train", write_experiment(cli, table=table, model="tree", **sections))
    later = customers(seed=1).assign(w=1, id=lambda rows: "n" + rows["id"])
    later.assign(amount=later["amount"] + 30).to_csv(cli.folder / "later.csv", index=False)
    cli("evaluate", "latest", "later.csv")
    page = page_of(cli, "report", "latest")
    assert "400 rows of later.csv" in page.text and "It has got worse since" in page.text
    assert "Has the model got worse? Yes" in page.text and "whatever their weights" in page.text
    assert (
        f"mlassess explain {trained['id']}" in page.text and "mlassess reproduce" not in page.text
    )
    assert set(page.figures) == ERRORS


def test_a_million_rows_make_a_small_page(cli):
    noise = np.random.default_rng(0).random((1_000_000, 2))
    pd.DataFrame(noise, columns=["y", "p"]).to_parquet(cli.folder / "many.parquet")
    cli("score", "many.parquet", "--truth", "y", "--prediction", "p", "--metrics", "mae")
    page = page_of(cli, "report", "latest")
    assert set(page.figures) == ERRORS and page.path.stat().st_size < LARGEST_PAGE / 2


def test_a_thousand_classes_make_a_small_page_that_names_the_worst_confusion(cli):
    truth, said = np.random.default_rng(0).integers(1000, size=(2, 30_000))
    truth[:50], said[:50] = 421, 77
    labels = pd.DataFrame({"y": truth, "p": said}).map("kind {}".format)
    labels.to_parquet(cli.folder / "labels.parquet")
    cli("score", "labels.parquet", "--truth", "y", "--prediction", "p")
    page = page_of(cli, "report", "latest")
    assert page.labels("confusion-validation-worst")[:2] == ["kind 421", "kind 77"]
    assert "All 1,000 classes" in page.text and page.path.stat().st_size < LARGEST_PAGE / 2


@pytest.mark.parametrize(
    ("target", "figure"), [("amount", "residual-sizes"), ("bought", "roc"), ("grade", "roc")]
)
def test_a_comparison_shows_both_runs(cli, target, figure):
    config = write_experiment(cli, target, model="tree", repeats=1)
    cli("train", config, "name=stump", "model.max_depth=1")
    copy = cli.write("copy.csv", (cli.folder / "table.csv").read_text() + "\n")
    cli("train", config, "name=deep", f"dataset.path={copy}")
    result = cli.json("compare", "stump", "deep", "--margin", 0.01)
    page = page_of(cli, "compare", "stump", "deep", "--margin", 0.01)
    assert f"verdict on NEW {result['verdict']}" in page.text
    assert number(result["difference"]["low"], signed=True) in page.text
    assert "margin, ±0.01" in page.text and "model.max_depth 1 4" in page.text
    assert page.text.index("model.max_depth 1 4") < page.text.index("The new model")
    assert "dataset.path table.csv copy.csv" in page.text and str(cli.folder) not in page.text
    assert {"BASE: stump", "NEW: deep"} <= set(page.labels(figure))


def test_a_sweep_plots_the_score_against_each_parameter(cli):
    config = write_experiment(cli, model="tree", repeats=1)
    page = page_of(cli, "sweep", config, "model.max_depth=10,1,3", "model.min_samples_leaf=1,5")
    depth, leaf = map(page.labels, page.figures)
    assert depth[:4] == ["1", "3", "10", "model.max_depth"]
    assert leaf[:3] == ["1", "5", "model.min_samples_leaf"]
    assert {"validation rmse", "best", "worse"} <= set(depth)
    assert page.text.index("The best is model.max_depth=") < page.text.index("best rmse")
    assert "optimistic" in page.text and "mlassess train config.yaml" in page.text
    assert "expected rmse" in page.text and str(cli.folder) not in page.text


def test_a_sweep_whose_trials_are_not_ranked_together_or_fail_still_gets_a_page(cli):
    config = write_experiment(cli, model="tree", gates=[{"metric": "rmse", "max": 8}], repeats=1)
    page = page_of(cli, "sweep", config, "split.seed=0,1", "model.max_depth=1,5", status=1)
    assert list(page.figures) == ["sweep-1-1", "sweep-2-1"]
    assert "2 of the trials failed" in page.text and "failed a gate: rmse at most 8" in page.text
    assert "failed a gate" in page.labels("sweep-1-1")
