"""What to expect on rows that are new in a way that the run's own split does not score."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mlassess.array_types import Floats
from mlassess.assessment.predictions import decide
from mlassess.assessment.statistics import statistic
from mlassess.config.schema import Config
from mlassess.config.split import GROUP_KEYS
from mlassess.experiment.results import Results
from mlassess.metrics import METRICS
from mlassess.record import IfNew
from mlassess.splits.groups import as_known
from mlassess.splits.probe import NOTICEABLE, Structure, latest, ranks

_SMOOTHING = 0.1


def scores_if_new(results: Results) -> Iterator[IfNew]:
    """By the primary metric, for each structure in the table that would make it worse."""
    config, resamples = results.config, results.resamples
    if not results.n_folds or not resamples.structures:
        return
    main = statistic(config.metrics[0], results.parts["validation"]).value
    if main is None:
        return
    metric = METRICS[config.metrics[0]]
    for structure in resamples.structures.every:
        if structure.is_ordered and resamples.plan.times is not None:
            continue
        scores = _cheap_scores(results, structure)
        if scores is None:
            continue
        new, known = scores
        value = new
        if metric.badness(main) < metric.badness(known) < metric.badness(new):
            # The run's model keeps its lead, which counts for less beside a larger error.
            value += (main - known) * metric.shortfall(known) / metric.shortfall(new)
        value = float(np.clip(value, *metric.bounds))
        if metric.badness(value) > metric.badness(main):
            keys = _keys(config, structure)
            yield IfNew(kind=structure.kind, columns=structure.columns, value=value, keys=keys)


def _cheap_scores(results: Results, structure: Structure) -> tuple[float, float] | None:
    """The cheap model's score on such rows and under the run's split, if they clearly differ."""
    config, resamples = results.config, results.resamples
    assert resamples.structures
    probe, plan, in_table = resamples.structures.probe, resamples.plan, resamples.structures.rows
    blocks, groups = structure.blocks, None if plan.groups is None else plan.groups[in_table]
    rows = probe.sample(None if structure.is_ordered else blocks)
    late = None if plan.times is None else latest(ranks(plan.times[in_table[rows]]))
    if structure.is_ordered and groups is None:
        new = probe.held_out(rows, np.where(latest(blocks[rows]), 0, -1))
    elif structure.is_ordered:
        new = probe.by_groups(rows, groups, latest(blocks[rows]))
    elif groups is None or pd.Series(groups).groupby(blocks).nunique().max() > 1:
        new = probe.by_groups(rows, blocks, late)
    else:
        return None  # the split holds these out already
    if structure.is_ordered or late is not None:
        known = probe.by_groups(rows, groups, late)
    else:
        known = as_known(probe, rows, blocks, new, groups)
    if not probe.cost(rows, blocks[rows], new, known).exceeds(NOTICEABLE):
        return None
    scored = ~np.isnan(new + known).any(axis=1)
    indices = in_table[rows[scored]]

    def score(outputs: Floats) -> float | None:
        if classes := len(resamples.rows.classes):  # so few trees would rule out some true classes
            outputs = np.pad(outputs.clip(0, 1), [(0, 0), (0, classes - probe.n_classes)])
            outputs = (1 - _SMOOTHING) * outputs + _SMOOTHING * outputs.mean(axis=0)
            outputs /= outputs.sum(axis=1, keepdims=True)
        else:
            order = np.argsort(probe.target)
            outputs = np.interp(outputs, probe.y[order], probe.target[order])
            if METRICS[config.metrics[0]].is_deviance:  # or some true amounts
                outputs = (1 - _SMOOTHING) * outputs + _SMOOTHING * outputs.mean()
            if config.quantile:
                misses = resamples.rows.target[indices] - outputs[:, 0]
                outputs += np.quantile(misses, config.quantile)
        predicted = decide(outputs, results.fold_fits[-1].threshold)
        predictions = resamples.predictions(indices, outputs, predicted)
        return statistic(config.metrics[0], predictions).value

    if_new, if_known = score(new[scored]), score(known[scored])
    return None if if_new is None or if_known is None else (if_new, if_known)


def _keys(config: Config, structure: Structure) -> dict[str, object]:
    """The structure's keys, and None for those of the config that would prevail over them."""
    if structure.is_ordered:
        return structure.keys
    stated = [key for key in GROUP_KEYS if getattr(config.split, key) not in (None, "copies")]
    return dict.fromkeys(stated) | structure.keys
