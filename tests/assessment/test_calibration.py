import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from mlassess.assessment.calibration import Calibration, fit_calibration
from mlassess.assessment.predictions import Predictions
from mlassess.store.documents import document_bytes, parse_document
from tests.experiment.runs import train_here
from tests.tables import customers, predictions_of, write_experiment


def draw(rows, n_classes, seed=0):
    """Logits, and classes that come true as they say."""
    random = np.random.RandomState(seed)
    logits = random.normal(0, 1.3, (rows, n_classes))
    return logits, (logits + random.gumbel(size=logits.shape)).argmax(axis=1)


def fit(truth, outputs, are_scores=False, **about):
    about = pd.DataFrame({"row": np.arange(len(truth)), **about})
    classes = list("abcde"[: outputs.shape[1]])
    return fit_calibration(Predictions(about, truth, truth, classes, outputs, are_scores))


def as_scores(margins):
    return 0.5 + 0.5 * margins / (1 + np.abs(margins))


@pytest.mark.slow
@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("are_scores", [False, True])
def test_the_true_probabilities_are_recovered(n_classes, are_scores):
    logits, truth = draw(6000, n_classes)
    skewed = 2.5 * logits + np.arange(n_classes)
    outputs = as_scores(40 * skewed) if are_scores else softmax(skewed, axis=1)
    calibrated = fit(truth, outputs, are_scores).apply(outputs)
    assert calibrated.sum(axis=1) == pytest.approx(1)
    assert np.abs(calibrated - softmax(logits, axis=1)).mean() < 0.012


def test_two_margins_get_platt_scaling():
    logits, truth = draw(3000, 2)
    margin = 3 * (logits[:, 1:] - logits[:, :1]) + 2
    scores = as_scores(np.hstack([-margin, margin]))
    platt = LogisticRegression(C=1e6).fit(margin, truth).predict_proba(margin)
    assert fit(truth, scores, True).apply(scores) == pytest.approx(platt, abs=0.003)


@pytest.mark.slow
@pytest.mark.parametrize("n_classes", [2, 5])
def test_a_calibrated_model_is_left_alone(n_classes):
    drawn = [draw(300, n_classes, seed) for seed in range(20)]
    assert sum(fit(truth, softmax(logits, axis=1)) is None for logits, truth in drawn) >= 17


def test_votes_keep_their_order_and_none_means_never():
    logits, truth = draw(3000, 2)
    votes = np.random.RandomState(0).binomial(5, softmax(logits, axis=1)[:, 1]) / 5
    calibration = fit(truth, np.column_stack([1 - votes, votes]))
    steps = np.array([0, 1e-9, 0.2, 0.4, 0.6, 0.8, 1])
    calibrated = calibration.apply(np.column_stack([1 - steps, steps]))[:, 1]
    assert (np.diff(calibrated) > 0).all()
    assert [calibration.output_for(one) for one in calibrated] == pytest.approx(steps, abs=1e-9)
    assert calibrated[0] == pytest.approx(truth[votes == 0].mean(), abs=0.03)


def test_a_backward_model_is_not_turned_round():
    logits, truth = draw(500, 2)
    outputs = softmax(-logits, axis=1)
    calibrated = fit(truth, outputs).apply(outputs)
    assert (np.diff(calibrated[np.argsort(outputs[:, 1]), 1]) > 0).all()
    assert log_loss(truth, calibrated) < 0.7


def test_weights_set_the_share_of_each_class():
    logits, truth = draw(4000, 2)
    outputs, weights = softmax(logits, axis=1), np.where(truth, 1e3, 4e3)
    calibrated = fit(truth, outputs, weight=weights).apply(outputs)
    assert np.average(calibrated[:, 1] - truth, weights=weights) == pytest.approx(0, abs=0.002)


def test_a_class_that_an_inner_fold_lacked_does_no_harm():
    logits, truth = draw(3000, 3)
    scores = as_scores(logits)
    scores[:1000, 2] = 0
    calibrated = fit(truth, scores, True).apply(scores[1000:])
    assert np.abs(calibrated - softmax(logits[1000:], axis=1)).mean() < 0.02


@pytest.mark.parametrize("edit", [('"softmax"', '"other"'), ("2.0", "-2.0"), ("{", '{"new":1,')])
def test_the_saved_form_is_strict(edit):
    calibration = Calibration("softmax", 2.0, [0.0, 1.0], 0.1)
    saved = document_bytes(Calibration, calibration)
    assert parse_document(Calibration, saved) == calibration
    with pytest.raises(ValueError, match=r"kind|slope|new"):
        parse_document(Calibration, saved.decode().replace(*edit).encode())


@pytest.mark.parametrize(
    ("target", "model"),
    [
        ("bought", {"type": "sgd", "loss": "hinge"}),
        ("grade", {"type": "tree", "min_samples_leaf": 5}),
        ("bought", {"type": "random_forest", "n_estimators": 20, "max_depth": 1}),
    ],
)
def test_a_calibrated_run_predicts_what_it_scored(cli, target, model):
    sections = {
        "metrics": ["roc_auc", "log_loss"],
        "calibrate": True,
        "repeats": 1,
        "split": "random",
    }
    config = write_experiment(cli, target, customers(1500), model, **sections)
    run = train_here(cli, config)
    assert run["calibration"].startswith("calibrated")
    rows = predictions_of(cli, run)
    probabilities = rows.filter(like="probability_")
    right = (rows["prediction"] == rows["truth"]).mean()
    assert probabilities.max(axis=1).mean() == pytest.approx(right, abs=0.05)
    cli("predict", "latest", "table.csv", "-o", "p.parquet")
    new = pd.read_parquet(cli.folder / "p.parquet").iloc[rows["row"]]
    assert new[probabilities.columns].to_numpy() == pytest.approx(probabilities.to_numpy())


def test_members_are_calibrated_as_their_fold_was(cli):
    model = {"type": "random_forest", "n_estimators": 20, "max_depth": 1}
    sections = {"metrics": ["log_loss"], "calibrate": True, "split": {"folds": 3}}
    run = train_here(cli, write_experiment(cli, "bought", model=model, **sections))
    ensemble = json.loads((cli.folder / run["path"] / "diagnostics.json").read_text())["ensemble"]
    assert ensemble["scores"][-1] == pytest.approx(
        run["metrics"]["validation"]["log_loss"]["value"]
    )
