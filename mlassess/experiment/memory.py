"""What a run keeps of its table, so that new rows can be judged without the training file.

That is a hash and the target of each row that the saved model learnt from, a hash of each sealed
row, a profile of the columns, and the baseline's guess.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from mlassess.array_types import Floats, Hashes, Indices
from mlassess.config.schema import Config
from mlassess.config.split import SplitConfig
from mlassess.datasets.dataset import Dataset
from mlassess.datasets.layout import Layout
from mlassess.experiment.resamples import Resamples
from mlassess.findings.drift import TrainingProfile, profile, steady_columns
from mlassess.splits.keys import content_hashes, id_keys, mix, target_values
from mlassess.splits.units import find_columns, group_columns
from mlassess.store import files
from mlassess.store.run import SavedRun, damaged, read_document, read_table

_MOST_COLUMNS, _SAMPLED_ROWS, _PROFILED_ROWS = 100, 2000, 20_000
_PADDING = r"^0+(\d)"
_STEPS_IN_THE_MIDDLE_HALF = 97.3  # uneven, so that round numbers do not lie on the edges


@dataclass(frozen=True)
class TrainingSummary:
    """training.json."""

    hashed: list[str]  # the columns by which a row is known, with its target
    steps: dict[str, float]  # for those of them with fractions, how coarse an outline is
    chance: float  # that an unrelated row has a learnt one's outline, if columns are independent
    profile: TrainingProfile
    baseline: list[float]  # the mean, or the class frequencies
    fitted_baseline: list[float]  # the same, by the average that the model estimates
    latest: str | None = None  # under a time split, the time of the last row that was learnt
    as_written: bool = False  # see splits/keys.py


class Memory(NamedTuple):
    summary: TrainingSummary
    # The learnt rows, then the sealed ones. Each has `sealed`, the hashes `outline`, `content` and
    # `key`, and perhaps `id`, `group`, its `position` in the table and its `target`.
    rows: pd.DataFrame


def remember(config: Config, resamples: Resamples, learnt: Indices, layout: Layout) -> Memory:
    """Of a model that learnt from the rows `learnt`, and reads new ones by `layout`."""
    data, plan = resamples.data, resamples.plan
    random = np.random.default_rng(0)
    sample = np.sort(random.permutation(learnt)[:_PROFILED_ROWS])
    group = find_columns(data, [plan.config.group] if plan.config.group else [], "split.group")
    time = find_columns(data, plan.config.time_columns, "split.column")
    few = sample[:: 1 + len(sample) // _SAMPLED_ROWS]
    varied = _most_varied(data.columns[layout.required], few)
    hashed = list(dict.fromkeys([*varied, *time, *group]))
    steps = _steps(data.columns[hashed].take(few))

    # The split expects later times and new groups, so those are no drift.
    new = list(time)
    if isinstance(together := plan.config.together, list) and len(together) == 1:
        new += find_columns(data, together, "split.together")
    features = data.columns[[name for name in layout.feature_names if name not in new]]
    times = None if plan.times is None else plan.times[sample]
    steady = steady_columns(features.take(sample), times)
    profiled = sample if data.image else learnt
    groups = None if plan.groups is None else plan.groups[profiled]
    profiled_times = None if plan.times is None else plan.times[profiled]
    summary = TrainingSummary(
        hashed=hashed,
        steps=steps,
        chance=min(1.0, len(learnt) * _chance_of_a_match(data.columns[hashed].take(few), steps)),
        profile=profile(features[steady].take(profiled), groups, profiled_times),
        baseline=resamples.constant(learnt, "mean").tolist(),
        fitted_baseline=resamples.constant(learnt, config.average).tolist(),
        latest=None if plan.times is None else str(plan.times[learnt].max()),
    )

    outlines, content = row_hashes(summary, data.columns[hashed], target_values(data))
    table = pd.DataFrame({"outline": outlines, "content": content, "key": plan.keys})
    if data.ids is not None and not np.array_equal(ids := id_hashes(summary, data.ids), plan.keys):
        table["id"] = ids
    if (names := group_hashes(summary, plan.config, data)) is not None:
        table["group"] = names
    used = np.concatenate([learnt, _thinned_out(resamples, learnt)])
    table["sealed"] = ~table.index.isin(used)
    table["target"] = np.where(table["sealed"], np.nan, outcomes(data))
    kept = table.take(np.concatenate([used, plan.split.test]))
    return Memory(summary, kept.reset_index(names="position"))


def _thinned_out(resamples: Resamples, learnt: Indices) -> Indices:
    """The rows that `sample` or `train_where` left out of the learnt period or the learnt groups.

    They count as learnt, since they are no more like new rows than their neighbours are.
    """
    plan = resamples.plan
    among_learnt = np.zeros(len(resamples.rows), bool)
    if plan.times is not None:
        among_learnt |= plan.times <= plan.times[learnt].max()
    if plan.groups is not None:
        among_learnt |= np.isin(plan.groups, plan.groups[learnt])
    among_learnt[learnt] = among_learnt[plan.split.test] = False
    return np.flatnonzero(among_learnt)


def load_summary(run: SavedRun) -> TrainingSummary:
    def checks(summary: TrainingSummary) -> Iterator[tuple[str, bool]]:
        outputs = len(run.record.get("classes", [])) or 1
        yield "baseline", len(summary.baseline) == len(summary.fitted_baseline) == outputs
        yield "steps", summary.steps.keys() <= set(summary.hashed)

    return read_document(run, files.TRAINING, TrainingSummary, checks)


def load_memory(run: SavedRun) -> Memory:
    rows = read_table(run, files.KNOWN_ROWS)
    if missing := {"outline", "content", "key", "sealed"} - set(rows):
        raise damaged(run, files.KNOWN_ROWS, f"it lacks {min(missing)}")
    return Memory(load_summary(run), rows)


def outcomes(data: Dataset) -> Floats:
    """(rows,): the target, with a number for each class that is the same in any table."""
    if not data.classes:
        return data.target
    numbers = content_hashes(pd.DataFrame({"class": data.classes})).astype(np.float64)
    return np.asarray(numbers[data.target])


def id_hashes(summary: TrainingSummary, ids: pd.Series) -> Hashes:
    """Without leading zeros, which a spreadsheet drops."""
    if summary.as_written:
        return id_keys(ids, as_written=True)
    return id_keys(ids.str.replace(_PADDING, r"\1", regex=True))


def group_hashes(summary: TrainingSummary, split: SplitConfig, data: Dataset) -> Hashes | None:
    """If a row's group is the same in any table, which a cluster of neighbours is not."""
    columns = group_columns(split, data) if split.grouped and not split.neighbours else None
    return None if columns is None else content_hashes(columns, as_written=summary.as_written)


def row_hashes(
    summary: TrainingSummary, columns: pd.DataFrame, target: pd.Series
) -> tuple[Hashes, Hashes]:
    """Two for each row: of its outline, and of its content.

    The outline has no target, and counts the columns of `steps` in those steps. The content is in
    single precision, since saving a table again may change a number's last digits.
    """

    def rounded(values: pd.Series) -> pd.Series:
        if values.dtype != np.float64:
            return values
        numbers = values.to_numpy()
        with np.errstate(over="ignore"):
            return pd.Series(np.where(numbers == np.rint(numbers), numbers, numbers.astype("f4")))

    def hashed(cells: dict[str, pd.Series], label: pd.Series | None = None) -> Hashes:
        table = pd.DataFrame(cells, pd.RangeIndex(len(target)), copy=False)
        return content_hashes(table, label, summary.as_written)

    steps = summary.steps
    cells = {name: rounded(values.reset_index(drop=True)) for name, values in columns.items()}
    fine = {name: cells.pop(name) for name in steps if cells[name].dtype == np.float64}
    coarse = {name: (values / steps[name]).round() for name, values in fine.items()}
    others = hashed(cells)
    return mix(others + hashed(coarse)), mix(others + hashed(fine, rounded(target)))


def _steps(columns: pd.DataFrame) -> dict[str, float]:
    """For each column with fractions, a step well above what rounding them would change."""
    steps = {}
    for name, values in columns.select_dtypes(np.float64).items():
        distinct = np.unique(values.dropna())
        if len(distinct) > 1 and (distinct % 1).any():
            lower, upper = np.quantile(distinct, [0.25, 0.75])
            steps[name] = float(upper - lower) / _STEPS_IN_THE_MIDDLE_HALF
    return steps


def _most_varied(columns: pd.DataFrame, sample: Indices) -> list[str]:
    if columns.shape[1] <= _MOST_COLUMNS:
        return list(columns)
    return list(columns.take(sample).nunique().nlargest(_MOST_COLUMNS).index)


def _chance_of_a_match(columns: pd.DataFrame, steps: dict[str, float]) -> float:
    """That two rows have one outline, if the columns are independent."""
    chance, pairs = 1.0, len(columns) * (len(columns) - 1)
    for name, values in columns.items():
        coarse = (values / steps[name]).round() if name in steps else values
        counts = coarse.value_counts(dropna=False).to_numpy()
        chance *= (counts @ (counts - 1) + 1) / (pairs + 1)
    return float(chance)
