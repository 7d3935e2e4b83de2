"""`imbalance`: one class is so common that always answering it scores well."""

from collections.abc import Sequence

import numpy as np

from mlassess.advice import finding
from mlassess.assessment.predictions import Predictions
from mlassess.metrics import METRICS
from mlassess.record import Finding

_IMBALANCED_FROM = 0.85  # the share of the commonest class


def imbalance(names: Sequence[str], scored: Predictions) -> Finding | None:
    flattered = [name for name in names if METRICS[name].flattered_by_imbalance]
    if not flattered:
        return None
    totals = np.bincount(scored.truth, scored.weights)
    share = float(totals.max() / totals.sum())
    if share < _IMBALANCED_FROM:
        return None
    label = scored.classes[int(totals.argmax())]
    message = (
        f'{flattered[0].capitalize()} flatters here: always answering "{label}" scores {share:.4g}.'
    )
    return finding("imbalance", message, label=label, share=share)
