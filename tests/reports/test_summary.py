"""The plain sentences, the notebook's fragment, and what every page does to its text."""

import sys
from subprocess import check_output

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_score, recall_score, roc_curve

from mlassess.assessment.predictions import Predictions
from mlassess.reports.html.curves import OneVsRest
from mlassess.reports.html.paths import without_folders
from mlassess.reports.html.summary import summary
from mlassess.reports.html.terms import Glossary


def sentences(truth, predicted, metric, value, baseline, weights=None, classes=(), **fields):
    about = pd.DataFrame({"row": range(len(truth))})
    if weights is not None:
        about["weight"] = weights
    record = {
        "config": {"model": {}, "split": {"type": "random"}},
        "data": {"target": "y", "source": "t.csv"},
        "metrics": {
            "baseline": {metric: {"value": baseline}},
            "validation": {metric: {"value": value}},
        },
        "gates": [],
        "findings": [],
        "warnings": [],
        **fields,
    }
    predictions = Predictions(about, np.array(truth), np.array(predicted), list(classes))
    return " ".join(summary(record, predictions, None).paragraphs)


def test_a_regression_says_how_far_off_it_is_and_how_much_better_than_guessing():
    truth, predicted = np.full(10, 1e4), 1e4 + np.arange(1, 11) * 500
    text = sentences(truth, predicted, "mae", 2750, 11000)
    assert "within 2,500 of the true value, and nine in ten are within 4,500." in text
    assert "its error is 75% smaller" in text and "on 10 rows that the model had not" in text
    assert "within 25% of the true value" in sentences(truth, predicted, "rmsle", 0.3, 0.6)
    assert "no better than guessing" in sentences(truth, predicted, "r2", -0.2, -0.01)
    assert "99.99" in sentences(truth, predicted, "r2", 0.99996, 0)  # and so not perfect
    assert Glossary().new_in(text) == []


def test_a_classifier_counts_each_row_by_its_weight():
    truth, predicted, weights = [0, 0, 1, 1], [0, 1, 1, 0], [5.0, 1, 3, 1]
    text = sentences(truth, predicted, "accuracy", 0.8, 0.6, weights, ["no", "yes"])
    assert "right for 80% of rows; always answering “no” would be right for 60%." in text
    assert "It finds 75% of the “yes” rows, and when it says “yes” it is right 75%" in text
    assert "of the way" not in text and "counts by its weight" in text
    text = sentences(truth, predicted, "roc_auc", 0.75, 0.5, weights, ["no", "yes"])
    assert "gets 50% of the way" in text and "always answering" not in text


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"evaluates": "a-run"}, "2 rows of t.csv that the model had not learnt from"),
        ({"config": {"score": {}}}, "only if that model had not learnt from these"),
        ({"config": {"model": {}, "split": {"type": "time"}}}, "come later in time"),
        ({"config": {"model": {}, "split": {"group": "shop"}}}, "No “shop” among them"),
        ({"gates": [{"passed": False}]}, "To look into: it failed 1 requirement."),
        ({"findings": [{"code": "leakage", "columns": ["x"]}]}, "give the answer away (“x”)"),
        ({"findings": [{"code": "no-better-than-baseline", "columns": []}]}, "could be chance"),
    ],
)
def test_the_sentences_say_which_rows_and_what_to_look_into(fields, expected):
    assert expected in sentences([1.0, 2], [1.0, 3], "mae", 0.5, 0.6, **fields)


def test_curves_follow_the_weights():
    random = np.random.default_rng(0)
    truth, scores, weights = random.integers(2, size=50), random.random(50), random.random(50)
    called, about = (scores > 0.5).astype(int), pd.DataFrame({"weight": weights})
    outputs = np.column_stack([1 - scores, scores])
    ranking = OneVsRest.of("b", Predictions(about, truth, called, ["a", "b"], outputs), 1)
    _, recall, _ = roc_curve(truth, scores, sample_weight=weights, drop_intermediate=False)
    assert ranking.curve.recall == pytest.approx(recall[1:])
    dot = ranking.share(called == 1, truth == 1), ranking.share(truth == 1, called == 1)
    scored = [one(truth, called, sample_weight=weights) for one in (recall_score, precision_score)]
    assert dot == pytest.approx(scored)


def test_a_term_is_explained_once_and_not_inside_another_word():
    glossary = Glossary()
    assert [term for term, _ in glossary.new_in("Validation r2_log of the trainee")] == [
        "validation rows",
        "r2_log",
    ]
    assert [term for term, _ in glossary.new_in("validation r2, log loss")] == ["r2", "log_loss"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/home/ann/My Data, 2024/t.csv", "…/t.csv"),
        ("/home/o'neil/t.csv", "…/t.csv"),
        (r"C:\Users\Ann Lee\t.csv", "…/t.csv"),
        ("{here}/data/t.csv", "data/t.csv"),
        ("'/a b/c.yaml' path=/d/t.csv -o /e/runs", "'…/c.yaml' path=…/t.csv -o …/runs"),
        ("/d/t.csv: 1/2/2024 is no date", "…/t.csv: 1/2/2024 is no date"),
        (
            "a / b / c, km/h/s, https://example.org/a/b",
            "a / b / c, km/h/s, https://example.org/a/b",
        ),
    ],
)
def test_no_absolute_path_is_left(tmp_path, monkeypatch, text, expected):
    monkeypatch.chdir(tmp_path)
    record = {"warnings": [text.format(here=tmp_path)], "classes": ["/shop/cart"]}
    assert without_folders(record) == {"warnings": [expected], "classes": ["/shop/cart"]}


SHOW = """
import sys, mlassess
from mlassess.reports.html.summary import run_summary_html
print(run_summary_html(mlassess.load_run("latest")))
assert "matplotlib" not in sys.modules
"""


@pytest.mark.slow
def test_the_notebook_fragment_is_inert_and_draws_nothing(cli):
    cli.write("p.csv", "y,p\n" + "<script>,<script>\nb,<script>\nb,b\n" * 9)
    cli("score", "p.csv", "--truth", "y", "--prediction", "p", "--name", "<img src=x>")
    html = check_output([sys.executable, "-c", SHOW], cwd=cli.folder, env=cli.environment).decode()
    assert "It is right for 67% of rows" in html and "&lt;img src=x&gt;" in html
    assert not any(tag in html for tag in ("<script", "<img", "<html", "<body", str(cli.folder)))
    rules = html.split("<style>")[1].split("</style>")[0].strip().splitlines()
    assert all(rule.startswith((".mlassess-run ", "/*")) for rule in rules)
