"""Each row's loss: what stopping points and a blend's weights are chosen to lower.

A loss takes the truth (rows,), as values or class codes, and the outputs (rows, 1) or
(rows, classes). It gives (rows,), which is 0 for a perfect prediction and never less.
"""

import pkgutil
from collections.abc import Callable
from functools import partial

import numpy as np

from mlassess.array_types import Array
from mlassess.metrics import METRICS

Loss = Callable[[Array, Array], Array]

_LEAST_PROBABILITY = 1e-15
_TINY = 1e-100
_LEAST_AMOUNT = 1e-6  # of the mean; a forest in a blend may predict 0, whose deviance is infinite


def loss_of(metric: str, quantile: float = 0.5) -> Loss:
    loss: Loss = pkgutil.resolve_name(METRICS[metric].loss)
    if METRICS[metric].needs_amounts:
        return lambda truth, outputs: loss(truth, outputs.clip(_LEAST_AMOUNT * truth.mean()))
    return partial(pinball, quantile=quantile) if loss is pinball else loss


def model_loss(name: str | None, has_classes: bool, quantile: float) -> Loss:
    """For a value of `model.loss`."""
    named: dict[str | None, Loss] = {
        "absolute_error": absolute_error,
        "poisson": poisson_deviance,
        "tweedie": tweedie_deviance,
        "gamma": gamma_deviance,
        "quantile": partial(pinball, quantile=quantile),
    }
    return named.get(name, log_loss if has_classes else squared_error)


def unit_of(truth: Array) -> float:
    """What to divide errors by, so that their squares do not vanish; 1 for all but tiny values."""
    size = float(np.abs(truth).max(initial=0))
    return size if 0 < size < _TINY else 1.0


def squared_error(truth: Array, outputs: Array) -> Array:
    return np.asarray(((outputs[:, 0] - truth) / unit_of(truth)) ** 2)


def squared_log_error(truth: Array, outputs: Array) -> Array:
    return squared_error(np.log1p(truth), np.log1p(np.maximum(outputs, 0)))


def absolute_error(truth: Array, outputs: Array) -> Array:
    return np.asarray(np.abs(outputs[:, 0] - truth))


def relative_error(truth: Array, outputs: Array) -> Array:
    return np.asarray(absolute_error(truth, outputs) / np.where(truth, np.abs(truth), np.inf))


def poisson_deviance(truth: Array, outputs: Array) -> Array:
    from scipy.special import kl_div

    return np.asarray(2 * kl_div(truth, outputs[:, 0]))


def tweedie_deviance(truth: Array, outputs: Array) -> Array:
    """At a power of 1.5. Infinite or NaN where the output is too low for the truth to occur."""
    roots = np.sqrt(outputs[:, 0])
    return np.asarray(4 * (np.sqrt(truth) - roots) ** 2 / np.where(truth + roots, roots, 1))


def ranking_loss(truth: Array, outputs: Array) -> Array:
    return (poisson_deviance if outputs.shape[1] == 1 else log_loss)(truth, outputs)


def pinball(truth: Array, outputs: Array, quantile: float = 0.5) -> Array:
    excess = truth - outputs[:, 0]
    return np.asarray(np.maximum(quantile * excess, (quantile - 1) * excess))


def gamma_deviance(truth: Array, outputs: Array) -> Array:
    ratios = truth / outputs[:, 0]
    return np.asarray(2 * (ratios - np.log(ratios) - 1))


def log_loss(truth: Array, outputs: Array) -> Array:
    of_truth = outputs[np.arange(len(truth)), truth]
    return np.asarray(-np.log(np.maximum(of_truth, _LEAST_PROBABILITY)))


def brier(truth: Array, outputs: Array) -> Array:
    indicators = truth[:, None] == np.arange(outputs.shape[1])
    return np.asarray(np.square(outputs - indicators).sum(axis=1))
