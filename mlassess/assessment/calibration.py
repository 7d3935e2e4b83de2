"""Turning a model's outputs into probabilities that come true as often as they say.

The map is `softmax(slope * logits + biases)`. For two classes that is Platt scaling, which keeps
the order of the rows; for more it is temperature scaling with a bias for each class.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from mlassess.array_types import Array, Floats
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.statistics import effective_count

_MOST_CELLS = 500_000  # rows times classes: plenty for so few parameters
_LOG_SLOPES = (-8.0, 8.0)
_LOG_FLOORS = (-30.0, 0.0)
_FIRST_FLOOR = 0.01
_LARGEST_MARGIN = 1e6
# Weak normal priors on the biases and the slope's log keep them finite where classes separate.
_PRIOR_VARIANCE = 9.0
# The log-likelihood that a parameter must gain. At 1 (Akaike) chance passes one time in six.
_PRICE_OF_A_PARAMETER = 2.0


@dataclass(frozen=True)
class Calibration:
    """A fitted map from outputs to probabilities, as it is saved with a run."""

    kind: Literal["softmax"]
    slope: Annotated[float, Field(gt=0)]
    biases: list[float]  # one for each class
    # Added to probabilities before their logs, since a forest's 0 does not mean never. None for
    # a margin model's scores.
    floor: Annotated[float, Field(gt=0)] | None

    def apply(self, outputs: Floats) -> Floats:
        """Outputs (rows, classes) to probabilities (rows, classes)."""
        logits = _margins(outputs) if self.floor is None else np.log(outputs + self.floor)
        return np.exp(_log_softmax(self.slope * logits + self.biases))

    def output_for(self, probability: float) -> float:
        """Of two classes: the second's output that gives `probability`. It may pass 0 or 1."""
        assert self.floor is not None
        with np.errstate(divide="ignore"):
            log_odds = np.log(probability) - np.log1p(-probability)
        log_odds += self.biases[0] - self.biases[1]
        share = 0.5 + 0.5 * np.tanh(log_odds / self.slope / 2)
        return float(share * (1 + 2 * self.floor) - self.floor)


def fit_calibration(inner: Predictions) -> Calibration | None:
    """The map that suits these predictions, each made by a model that had not seen its row.

    None where the probabilities are as good as they stand, to within chance. Margins always get
    a map.
    """
    assert inner.probabilities is not None
    n_classes = len(inner.classes)
    if len(inner) * n_classes > _MOST_CELLS:
        shuffled = np.random.default_rng(0).permutation(len(inner))
        inner = inner.take(shuffled[: _MOST_CELLS // n_classes])
    assert inner.probabilities is not None
    outputs, truth = inner.probabilities, inner.truth
    # Scaled to add up to the effective sample size (Kish).
    weights = inner.weights * effective_count(inner.weights) / len(inner)

    def price(calibration: Calibration | None) -> float:
        probabilities = calibration.apply(outputs) if calibration else outputs
        of_truth = np.maximum(probabilities[np.arange(len(truth)), truth], 1e-300)
        n_parameters = 0 if not calibration else 1 + (n_classes - 1) * any(calibration.biases)
        return float(_PRICE_OF_A_PARAMETER * n_parameters - weights @ np.log(of_truth))

    candidates: list[Calibration | None] = [] if inner.are_scores else [None]
    for with_biases in (False, True):
        candidates.append(_most_likely(outputs, truth, weights, inner.are_scores, with_biases))
    return min(candidates, key=price)


def _most_likely(
    outputs: Floats, truth: Array, weights: Floats, are_scores: bool, with_biases: bool
) -> Calibration:
    """The map of the greatest likelihood. Its parameters: log slope, log floor, then the biases."""
    from scipy.optimize import minimize

    n_classes = outputs.shape[1]
    # Platt's correction: n rows without a mistake justify no more certainty than n+1 to 1.
    doubt = 1 / (weights.sum() + 2)
    targets = np.full(outputs.shape, doubt / (n_classes - 1))
    targets[np.arange(len(truth)), truth] = 1 - doubt
    targets *= weights[:, None]
    unit = 1.0
    if are_scores:
        outputs = _margins(outputs)
        # A class that an inner fold lacked says nothing of the slope.
        targets[outputs < -_LARGEST_MARGIN / 2] = 0
        # Margins come on any scale, and the prior on the slope is for logits of about 1.
        unit = float(np.median(np.abs(outputs[targets > 0]))) or 1.0
    row_weights = targets.sum(axis=1, keepdims=True)

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        slope, floor = np.exp(parameters[:2])
        logits = outputs / unit if are_scores else np.log(outputs + floor)
        logs = _log_softmax(slope * logits + parameters[2:])
        residuals = np.exp(logs) * row_weights - targets
        by_slope = slope * np.vdot(residuals, logits)
        by_floor = 0.0 if are_scores else slope * floor * (residuals / (outputs + floor)).sum()
        gradient = np.array([by_slope, by_floor, *residuals.sum(axis=0)])
        pull = parameters / _PRIOR_VARIANCE
        pull[1] = 0
        return float(pull @ parameters / 2 - np.vdot(targets, logs)), gradient + pull

    start = np.array([0.0, np.log(_FIRST_FLOOR), *[0.0] * n_classes])
    bounds = [_LOG_SLOPES, _LOG_FLOORS, *[(None, None) if with_biases else (0, 0)] * n_classes]
    best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    slope, floor = np.exp(best[:2]).tolist()
    return Calibration("softmax", slope / unit, best[2:].tolist(), None if are_scores else floor)


def _margins(scores: Floats) -> Floats:
    """Undoes `0.5 + 0.5 * margin / (1 + |margin|)`, by which models fit margins into 0 to 1."""
    signed = 2 * scores - 1
    margins: Floats = signed / np.maximum(1 - np.abs(signed), 1 / _LARGEST_MARGIN)
    return margins


def _log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(axis=1, keepdims=True)
    logs: Floats = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return logs
