"""What a run keeps of its table, so that new rows can be judged without the training file.

That is a hash of each row that the saved model learnt from or that is sealed, a profile of the
columns, and the baseline's guess.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlassess.config.schema import Config
from mlassess.datasets import Dataset
from mlassess.datasets.layout import Layout
from mlassess.experiment.resamples import Resamples
from mlassess.findings.drift import Profile, profile, steady_columns
from mlassess.splits.dividing import Indices
from mlassess.splits.keys import Hashes, content_hashes, id_keys, mix, target_values
from mlassess.splits.units import find_columns
from mlassess.store import files
from mlassess.store.documents import document_bytes
from mlassess.store.run import Run, damaged, read_document, read_table
from mlassess.store.writing import table_bytes

Mask = NDArray[np.bool_]

_MOST_COLUMNS, _SAMPLED_ROWS, _PROFILED_ROWS = 100, 2000, 20_000
_STEPS_IN_THE_MIDDLE_HALF = 97.3  # uneven, so that round numbers do not lie on the edges
RARE_CHANCE = 0.02  # below this, a row that equals a learnt one is that row
_MOST_OF_THE_TABLE = 0.9


@dataclass(frozen=True)
class Summary:
    """training.json."""

    hashed: list[str]  # the columns by which a row is known, with its target
    steps: dict[str, float]  # for those of them with fractions, how coarse an outline is
    chance: float  # that an unrelated row equals a learnt one in all of those
    profile: Profile
    baseline: list[float]  # the mean, or the class frequencies
    fitted_baseline: list[float]  # the same, by the average that the model estimates
    latest: str | None = None  # under a time split, the time of the last row that was learnt


class Memory(NamedTuple):
    summary: Summary
    rows: pd.DataFrame  # sealed, and the hashes outline, content, key and perhaps group


class Recognised(NamedTuple):
    """Each is (new rows,)."""

    learnt: Mask
    of_known_group: Mask
    keys: Hashes  # a sealed row's own key, so that its look is counted; 0 for any other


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

    used = np.concatenate([learnt, _thinned_out(resamples, learnt)])
    kept = np.concatenate([used, plan.split.test])
    steps = _steps(data.columns[hashed].take(few))
    outlines, content = _hashes(data.columns[hashed], target_values(data), steps)
    table = pd.DataFrame({"outline": outlines[kept], "content": content[kept]})
    table["key"] = plan.keys[kept]
    table["sealed"] = np.arange(len(kept)) >= len(used)
    if group:
        table["group"] = content_hashes(data.columns[group])[kept]

    features = data.columns[layout.feature_names].take(sample)
    steady = steady_columns(features, None if plan.times is None else plan.times[sample])
    summary = Summary(
        hashed=hashed,
        steps=steps,
        chance=_chance_of_a_twin(data, hashed, steps, learnt, content[learnt]),
        profile=profile(features[steady]),
        baseline=resamples.constant(learnt, "mean").tolist(),
        fitted_baseline=resamples.constant(learnt, config.average).tolist(),
        latest=None if plan.times is None else str(plan.times[learnt].max()),
    )
    return Memory(summary, table)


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


def memory_files(memory: Memory) -> Iterator[tuple[str, bytes]]:
    yield files.TRAINING, document_bytes(Summary, memory.summary)
    yield files.KNOWN_ROWS, table_bytes(memory.rows)


def load_memory(run: Run) -> Memory:
    def checks(summary: Summary) -> Iterator[tuple[str, bool]]:
        outputs = len(run.record.get("classes", [])) or 1
        yield "baseline", len(summary.baseline) == len(summary.fitted_baseline) == outputs
        yield "steps", summary.steps.keys() <= set(summary.hashed)

    rows = read_table(run, files.KNOWN_ROWS)
    if missing := {"outline", "content", "key", "sealed"} - set(rows):
        raise damaged(run, files.KNOWN_ROWS, f"it lacks {min(missing)}")
    return Memory(read_document(run, files.TRAINING, Summary, checks), rows)


def recognise(memory: Memory, config: Config, data: Dataset) -> Recognised:
    """Which rows of a labelled table the model has learnt from, and which are sealed."""
    summary, known = memory
    names = find_columns(data, summary.hashed, "the model's columns")
    columns = data.columns[names].set_axis(summary.hashed, axis=1)
    outlines, content = _hashes(columns, target_values(data), summary.steps)
    learnt, sealed = known[~known["sealed"]], known[known["sealed"]]

    is_learnt = _by_content(content, learnt["content"].to_numpy(), summary.chance)
    is_learnt |= _by_outline(outlines, learnt["outline"])
    if data.ids is not None:
        is_learnt = _by_id(id_keys(data.ids), content, learnt, is_learnt)

    of_known_group = np.zeros(len(content), bool)
    if "group" in known and config.split.group:
        group = data.columns[find_columns(data, [config.split.group], "split.group")]
        of_known_group = _among(content_hashes(group), learnt["group"].to_numpy())
    position = _positions(content, sealed["content"].to_numpy())
    keys = np.append(sealed["key"].to_numpy(), np.uint64(0))[position]
    return Recognised(is_learnt, of_known_group, keys)


def _by_content(content: Hashes, learnt: Hashes, chance: float) -> Mask:
    """A narrow table repeats itself by chance. There, only its whole return shows the old rows."""
    if chance < RARE_CHANCE:
        return _among(content, learnt)
    copies = _among(_numbered(content), _numbered(learnt))
    has_returned = copies.sum() >= _MOST_OF_THE_TABLE * len(learnt)
    return copies if has_returned else np.zeros(len(content), bool)


def _by_outline(outlines: Hashes, learnt: pd.Series) -> Mask:
    """The learnt rows whose target has changed since, or whose numbers have been rounded.

    Only an outline that occurs once in each table pairs two rows. By chance, at most 1/e of the
    learnt rows pair so, and if most of them do, the training table has come back.
    """
    paired = _among(outlines, learnt[~learnt.duplicated(keep=False)].to_numpy())
    paired[paired] = ~pd.Series(outlines[paired]).duplicated(keep=False).to_numpy()
    has_returned = 2 * np.count_nonzero(paired) > len(learnt)
    return np.asarray(paired & has_returned)


def _by_id(keys: Hashes, content: Hashes, learnt: pd.DataFrame, by_content: Mask) -> Mask:
    """Ids decide if they name the same rows as in training, which row numbers seldom do.

    Then a row that was corrected since is still known, and a new one that equals an old is new.
    """
    position = _positions(keys, learnt["key"].to_numpy())
    same_id = position >= 0
    same_row = same_id & (learnt["content"].to_numpy()[position] == content)
    ids_are_kept = 2 * same_row.sum() > max(same_id.sum(), by_content.sum())
    if not ids_are_kept:
        return np.asarray(same_row | by_content)
    corrected = same_id & ~_among(keys, keys[same_row])  # else it is a later row of the same id
    return np.asarray(same_row | corrected)


def _hashes(
    columns: pd.DataFrame, target: pd.Series, steps: dict[str, float]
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
        return content_hashes(pd.DataFrame(cells, pd.RangeIndex(len(target)), copy=False), label)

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


def _chance_of_a_twin(
    data: Dataset, hashed: list[str], steps: dict[str, float], learnt: Indices, known: Hashes
) -> float:
    """The share of made-up rows, each cell from another learnt row, that equal a learnt one."""
    random = np.random.default_rng(0)

    def drawn(values: pd.Series) -> pd.Series:
        return values.take(random.choice(learnt, _SAMPLED_ROWS)).reset_index(drop=True)

    made_up = pd.DataFrame({name: drawn(data.columns[name]) for name in hashed})
    _, content = _hashes(made_up, drawn(target_values(data)), steps)
    return float(_among(content, known).mean())


def _numbered(hashes: Hashes) -> Hashes:
    """Distinct: the nth copy of a row equals the nth copy of it in another table."""
    copy_number = pd.Series(hashes).groupby(hashes, sort=False).cumcount().to_numpy(np.uint64)
    return mix(hashes + copy_number)


def _among(values: Hashes, known: Hashes) -> Mask:
    return np.asarray(pd.Index(values).isin(known))


def _positions(values: Hashes, known: Hashes) -> Indices:
    """Where each value first stands in `known`; -1 if nowhere."""
    distinct, first = np.unique(known, return_index=True)
    return np.asarray(np.append(first, -1)[pd.Index(distinct).get_indexer(values)])
