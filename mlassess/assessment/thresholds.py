"""Choosing the probability from which a row counts as positive."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlassess.config.threshold import ThresholdRule


def describe(rule: ThresholdRule) -> str:
    if rule.min_precision:
        return f"a precision of at least {rule.min_precision:g}"
    return f"a recall of at least {rule.min_recall:g}" if rule.min_recall else "the best F1"


def tune(
    rule: ThresholdRule, truth: NDArray[Any], scores: NDArray[np.float64]
) -> tuple[float, bool]:
    """The threshold, and whether it meets the rule on these rows, which must hold a positive."""
    levels, level = np.unique(scores, return_inverse=True)
    hits = np.cumsum(np.bincount(level, truth == 1)[::-1])[::-1]
    called = np.cumsum(np.bincount(level)[::-1])[::-1]
    precision, recall = hits / called, hits / hits[0]
    if rule.min_precision:
        allowed, aim = precision >= rule.min_precision, recall
    elif rule.min_recall:
        allowed, aim = recall >= rule.min_recall, precision
    else:
        allowed, aim = hits > 0, hits / (called + hits[0])
    if allowed.any():
        best = int(np.lexsort((precision, np.where(allowed, aim, -1)))[-1])
    else:
        best = int(precision.argmax())
    # Halfway down to the next score, so that new rows near this one fall on its side.
    midpoint = (levels[best] + levels[best - 1]) / 2 if best else 0.0
    threshold = midpoint if not best or midpoint > levels[best - 1] else levels[best]
    return float(threshold), bool(allowed.any())
