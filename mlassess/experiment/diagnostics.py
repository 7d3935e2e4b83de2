"""What the HTML report draws that cannot be worked out from the saved predictions."""

from typing import Any

import numpy as np

from mlassess.array_types import Array, Floats
from mlassess.assessment.statistics import statistic
from mlassess.experiment.results import Members, Results
from mlassess.experiment.tasks import trained_task
from mlassess.inspection.first_tree import first_tree
from mlassess.metrics import skill_metric
from mlassess.splits.plan import SplitPlan
from mlassess.store.diagnostics import CALENDAR, Diagnostics, Ensemble, Moment, Spread, Timeline
from mlassess.store.documents import LARGEST

_STEPS = {
    "s": "second",
    "m": "minute",
    "h": "hour",
    "D": "day",
    "W": "week",
    "M": "month",
    "Y": "year",
}
_MOST_DATE_BINS, _NUMBER_BINS = 300, 60
_MOST_ROWS = 20_000
_SIZES, _SPREAD_GROUPS, _MEMBERS_CORRELATED = 30, 10, 25


def diagnose(results: Results) -> Diagnostics:
    resamples, found = results.resamples, Diagnostics()
    if image := resamples.data.image:
        found["image"] = {
            "height": image.height,
            "width": image.width,
            "full_scale": image.full_scale,
        }
    if resamples.plan.times is not None:
        found["timeline"] = _timeline(resamples.plan, resamples.plan.times)
    if results.members:
        metric = skill_metric(results.config.metrics)
        with np.errstate(all="ignore"):  # what overflows is left out
            found["ensemble"] = _ensemble(metric, _sampled(results.members))
    predictor = results.trained_fit.predictor
    if predictor and predictor.single:
        trained_on = resamples.training_indices(trained_task(results.n_folds).fold)
        if tree := first_tree(predictor.single, resamples.rows.as_rates(), trained_on):
            found["tree"] = tree
    return found


def _timeline(plan: SplitPlan, times: Array) -> Timeline:
    """How many rows of each part fall in each period."""
    split = plan.split
    # Later entries win: with folds, the refit also trains on the validation rows.
    parts = {
        "gap": np.arange(len(times)),
        "unsampled": plan.unsampled,
        "train": split.kept.train,
        "validation": split.validation,
        "test": split.test,
    }
    part_of = np.empty(len(times), np.intp)
    for code, rows in enumerate(parts.values()):
        part_of[rows] = code
    dated = ~np.isnan(times)
    step, edges = _bins(times[dated].min(), times[dated].max())
    bin_of = np.searchsorted(edges[1:-1].astype(times.dtype), times[dated], side="right")
    n_bins = len(edges) - 1
    counts = np.bincount(part_of[dated] * n_bins + bin_of, minlength=len(parts) * n_bins)
    counts = counts.reshape(-1, n_bins)

    def span(rows: Array) -> list[Moment]:
        own = times[rows]
        return _moments(np.array([own.min(), own.max()]))

    held = {part: code for code, part in enumerate(parts) if counts[code].any()}

    return {
        "column": ", ".join(plan.config.time_columns),
        "step": step,
        "edges": _moments(edges),
        "rows": {part: counts[code].tolist() for part, code in held.items()},
        "spans": {part: span(dated & (part_of == code)) for part, code in held.items()},
        "folds": [{"train": span(f.train), "validation": span(f.validation)} for f in split.folds],
    }


def _bins(first: Any, last: Any) -> tuple[str | None, Array]:
    """For dates, the shortest calendar step that gives few enough bins."""
    if not isinstance(first, np.datetime64):
        whole = first % 1 == last % 1 == 0
        width = (last - first) / _NUMBER_BINS
        if whole:  # so that no bin holds more of the whole numbers than the next
            width = np.floor(width) + 1
        return None, first + (width or 1) * np.arange((last - first) // (width or 1) + 2)
    for unit in _STEPS:
        start, end = (moment.astype(f"datetime64[{unit}]") for moment in (first, last))
        if (count := int((end - start).astype(np.int64))) < _MOST_DATE_BINS:
            break
    each = count // _MOST_DATE_BINS + 1
    edges = (start + each * np.arange(count // each + 2)).astype("datetime64[s]")
    step = f"{each} {_STEPS[unit]}s" if each > 1 else _STEPS[unit]
    return step, edges.clip(*np.array(CALENDAR, edges.dtype))


def _moments(times: Array) -> list[Moment]:
    if times.dtype.kind == "M":
        times = np.datetime_as_string(times.astype("datetime64[s]"), "auto")
    return list(times.tolist())


def _sampled(members: Members) -> Members:
    if len(members.rows) <= _MOST_ROWS:
        return members
    rows = np.sort(np.random.default_rng(0).permutation(len(members.rows))[:_MOST_ROWS])
    return members.take(rows)


def _ensemble(metric: str, members: Members) -> Ensemble:
    """The score as members are added, and how their disagreement goes with the error."""
    outputs, rows = members.outputs, members.rows
    sizes = np.unique(np.geomspace(1, len(outputs), _SIZES).round().astype(int)).tolist()
    total, scores = np.zeros(outputs.shape[1:]), []
    for size, member in enumerate(outputs, 1):
        total += member
        if size in sizes:
            scores.append(statistic(metric, members.predictions_of(total / size)).value)

    # Each is (members, rows).
    if rows.classes:
        lines = np.arange(len(rows))
        answers = outputs[:, lines, rows.predicted]
        errors = 1 - outputs[:_MEMBERS_CORRELATED, lines, rows.truth]
        losses = (rows.predicted != rows.truth).astype(np.float64)
    else:
        answers = outputs[:, :, 0]
        truth = np.log1p(rows.truth) if members.in_logs else rows.truth
        errors = answers[:_MEMBERS_CORRELATED] - truth
        losses = (answers.mean(axis=0) - truth) ** 2
    return {
        "rows": len(rows),
        "metric": metric,
        "sizes": sizes,
        "scores": scores,
        "spread": _spread(answers.std(axis=0), losses, root=not rows.classes),
        "error_correlations": _correlations(errors),
    }


def _spread(spreads: Floats, losses: Floats, root: bool) -> Spread:
    cuts = np.quantile(spreads, np.arange(1, _SPREAD_GROUPS) / _SPREAD_GROUPS)
    _, group, rows = np.unique(
        np.searchsorted(cuts, spreads), return_inverse=True, return_counts=True
    )
    errors = (np.bincount(group, losses) / rows) ** (0.5 if root else 1)
    means = np.bincount(group, spreads) / rows
    finite = means + errors <= LARGEST  # a diverged member can overflow
    return {
        "rows": rows[finite].tolist(),
        "spread": means[finite].tolist(),
        "error": errors[finite].tolist(),
    }


def _correlations(errors: Floats) -> list[float]:
    """A member whose error never varies has none."""
    varied = errors[np.ptp(errors, axis=1) > 0]
    if len(varied) < 2:
        return []
    pairs = np.corrcoef(varied)[np.triu_indices(len(varied), 1)]
    return list(pairs[np.isfinite(pairs)].round(3).tolist())
