"""The findings that predictions alone reveal, whoever made them."""

from collections.abc import Mapping, Sequence

import numpy as np

from mlassess.assessment.predictions import Predictions, decide
from mlassess.assessment.summary import Baseline, guesses
from mlassess.findings.baseline import no_better_than_baseline
from mlassess.findings.biased_totals import biased_totals
from mlassess.findings.imbalance import imbalance
from mlassess.findings.overfitting import overfitting
from mlassess.findings.time_shift import time_shift
from mlassess.findings.unreliable_interval import unreliable_interval
from mlassess.metrics import METRICS, skill_metric
from mlassess.record import Finding


def model_findings(
    names: Sequence[str],
    parts: Mapping[str, Predictions],
    baseline: Baseline | None,
    *,
    log_target: bool = False,
    ensemble: bool = False,
    last_fold: tuple[Predictions, Predictions] | None = None,
    drifting: Sequence[str] = (),
) -> list[Finding]:
    """Check `parts`, which holds any of train, oob and validation.

    `baseline` guesses the validation rows, or the training rows if there are none. Under a time
    split, `last_fold` is one model's out-of-bag and validation predictions, and `drifting` names
    the columns whose values differ between the two.
    """
    part = next(part for part in ("validation", "oob", "train") if part in parts)
    scored, name = parts[part], skill_metric(names)
    if not scored.weights.any():
        return []
    found = []
    if baseline:
        # A threshold for a cost or a recall gives up other metrics of labels on purpose.
        judge = (
            "roc_auc" if METRICS[name].needs == "labels" and _has_own_threshold(scored) else name
        )
        guessed = guesses(judge, baseline)
        if part == "oob":  # a row that was in every bag has no prediction
            guessed = guessed.take(np.flatnonzero(guessed.about["row"].isin(scored.about["row"])))
        found.append(no_better_than_baseline(judge, part, scored, guessed))
    found.append(imbalance(names, scored))
    found.append(overfitting(parts, log_target, ensemble))
    if last_fold:
        found.append(time_shift(name, *last_fold, drifting))
    if part != "train":
        found.append(biased_totals(scored, log_target))
    if part == "validation":
        found.append(unreliable_interval(names[0], scored))
    return [one for one in found if one]


def _has_own_threshold(scored: Predictions) -> bool:
    """Whether, of two classes, some row is given the less likely one."""
    if len(scored.classes) != 2 or scored.probabilities is None:
        return False
    decided = scored.probabilities[:, 0] != scored.probabilities[:, 1]
    return bool((scored.predicted != decide(scored.probabilities))[decided].any())
