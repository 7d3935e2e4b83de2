"""The origins of a backtest, and the rows that its models learn from and are scored on."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from mlassess.array_types import Floats, Hashes, Indices, Integers
from mlassess.assessment.losses import absolute_error, squared_error
from mlassess.config.schema import Config
from mlassess.config.split import SplitConfig, is_number, parse_moment
from mlassess.datasets.dataset import Dataset
from mlassess.datasets.layout import Layout
from mlassess.errors import UserError, listing
from mlassess.forecasting.lags import Lags, Targets, whole_horizons
from mlassess.forecasting.series import SeriesTable, as_series, checked_columns, find_spec
from mlassess.metrics import METRICS, skill_metric
from mlassess.reading.kinds import ColumnKind, NumberColumn
from mlassess.splits.dividing import Fold, Split, written_time
from mlassess.splits.keys import content_hashes, mix
from mlassess.splits.plan import SplitPlan
from mlassess.workflow.predictor import Predictor
from mlassess.workflow.weights import best_shares

_FOLDS, _MOST_ORIGINS = 5, 50
_ENOUGH_SCORED = 2_000  # rows; few series, or a short horizon, take more origins to get there
_TRAINING_ROWS, _STEPS_AN_ORIGIN = (40_000, 300_000), 4
_PULL = 0.25  # towards a blend's prior: a few origins are all the evidence, whatever their rows
WIDEST = 20.0  # scales: the first sale after a long run of zeros must not drown all other rows


@dataclass(frozen=True, eq=False)
class Backtest:
    """Beside the data set of its rows, which `targets` describes one by one."""

    table: SeriesTable
    source: Dataset  # as it was read
    origins: Integers  # of the folds
    targets: Targets
    about: pd.DataFrame  # what a prediction is saved with
    level_weights: list[float]  # of the local forecasts, chosen before the first origin
    # An inner fold, and then the scored ones. Each is also an inner fold of those after it.
    folds: list[Fold]
    # A fit by its workflow and rows, since one fold's is the next one's inner fit.
    fits: dict[Any, Predictor] = field(default_factory=dict)


def plan_backtest(config: Config, source: Dataset) -> tuple[Dataset, SplitPlan, Backtest]:
    """The table as rows of (series, origin, step), and their split."""
    assert config.forecast
    spec = find_spec(config.forecast, config.split, source)
    if dropped := [name for name in spec.columns if name not in source.features]:
        raise UserError(f"dataset.drop: a forecast needs {listing(dropped)}. Remove it there.")
    table = as_series(spec, checked_columns(spec, source))
    origins = choose_origins(config.split, table)
    blocks = np.array_split(origins, min(_FOLDS, len(origins)))
    spacing = origins[1] - origins[0] if len(origins) > 1 else spec.horizon
    blocks.insert(0, blocks[0] - spacing * len(blocks[0]))
    n_series = len(table.lasts)
    every = np.concatenate(blocks)
    scored = whole_horizons(
        np.arange(n_series).repeat(len(every)), np.tile(every, n_series), spec.horizon
    )
    n_rows = int(np.clip((table.periods < origins[0]).sum() // 4, *_TRAINING_ROWS))
    sampled = sample_targets(table, origins[0], config.dataset.sample or n_rows)
    sampled = sampled.take(~np.isin(sampled.origins, every))
    targets, cells = observed(table, Targets(*np.hstack([scored, sampled])))
    places = table.columns.index.to_numpy()[cells]
    trainable = np.ones(len(cells), bool) if source.trainable is None else source.trainable[places]
    folds = [
        Fold(
            np.flatnonzero(trainable & (targets.periods < block[0])),
            np.flatnonzero(np.isin(targets.origins, block)),
        )
        for block in blocks
    ]
    outer = [fold for fold in folds[1:] if len(fold.validation) and len(fold.train) > 1]
    if not outer:
        raise _too_short(table, config.split)
    origins = np.unique(np.concatenate([targets.origins[fold.validation] for fold in outer]))

    lags = Lags(table, targets)
    early = outer[0].train
    early = early[targets.periods[early] >= np.median(targets.periods[early])]
    scale, metric = lags.scale[early], skill_metric(config.metrics)
    local, truth = lags.local[early] / scale[:, None], table.target[cells[early]] / scale
    weights = blend_weights(local, truth, scale, metric).tolist()
    columns = lags.frame(table.columns[spec.known].iloc[cells], weights)
    about = describe_rows(lags, config.quantile)
    data = replace(
        source,
        columns=columns,
        features=list(columns),
        target=table.target[cells],
        ids=None,
        rows=source.rows[places],
        layout=Layout(features=_kinds(columns, source.layout), target=source.layout.target),
        weights=None if source.weights is None else source.weights[places],
        trainable=None,
        derived=(),
        text=tuple(name for name in source.text if name in spec.known),
    )
    refit, nothing = np.flatnonzero(trainable), np.empty(0, np.intp)
    kept = outer[0] if len(outer) == 1 else Fold(refit, nothing)
    plan = SplitPlan(
        config=config.split.model_copy(update={"type": "time"}),
        split=Split(outer, kept, nothing, refit),
        times=spec.calendar.times(targets.periods),
        groups=None,
        features=data.features,
        description=describe_origins(table, origins),
        unsampled=kept.train,
        keys=about["key"].to_numpy(),
    )
    return data, plan, Backtest(table, source, origins, targets, about, weights, [folds[0], *outer])


def choose_origins(split: SplitConfig, table: SeriesTable) -> Integers:
    """The last one's horizon ends with the table. They lie a horizon apart, if there is room."""
    horizon, start, count = table.spec.horizon, split.validation, split.folds
    end = int(table.periods.max()) + 1
    firsts = table.periods[table.firsts]
    span = end - int(np.median(firsts[table.series]))
    if isinstance(start, str):
        calendar = table.spec.calendar
        is_date = calendar.unit != "number"
        if not is_date and not is_number(start):
            raise UserError(f"split.validation: {start} is a date, and the times are numbers.")
        moment = np.datetime64(parse_moment(start)) if is_date else float(start)
        first = int(calendar.periods(np.array([moment]))[0][0])
        return np.arange(first, max(first + 1, end - horizon + 1), horizon)[:count]
    if span < horizon + 3:
        raise _too_short(table, split)
    if not count:
        wanted = -(-_ENOUGH_SCORED // (horizon * len(firsts)))
        count = max(_FOLDS, min(wanted, _MOST_ORIGINS, span // 3 // horizon))
    room = max(span // 2 - horizon, min(count - 1, (span - horizon) // 3))
    spacing = int(np.clip(room // (count - 1), 1, horizon))
    return end - horizon - spacing * np.arange(min(count, room // spacing + 1))[::-1]


def observed(table: SeriesTable, targets: Targets) -> tuple[Targets, Indices]:
    """Those whose series has a row before the origin and one at the period, with the latter."""
    cells = table.find(targets.series, targets.periods)
    usable = (cells >= 0) & (table.events.windows(targets.series, targets.origins).count > 0)
    return targets.take(usable), cells[usable]


def describe_rows(lags: Lags, quantile: float | None) -> pd.DataFrame:
    """The columns that tell a forecast's predictions apart, and that its metrics need."""
    table, (series, origins, steps) = lags.table, lags.targets
    codes, names = pd.factorize(table.names)
    times = table.spec.calendar.times
    about = pd.DataFrame({"time": times(lags.targets.periods), "step": steps})
    keys = mix(content_hashes(about) + _series_hashes(table)[series])
    return about.assign(
        key=keys,
        series=pd.Categorical.from_codes(codes[series], names),
        origin=times(origins),
        naive_error=lags.naive_error,
        **({"quantile": quantile} if quantile else {}),
    )


def describe_origins(table: SeriesTable, origins: Integers) -> str:
    first, last = map(written_time, table.spec.calendar.times(origins[[0, -1]]))
    if len(origins) == 1:
        return f"backtest from the one origin {first}"
    return f"backtest from {len(origins)} origins, {first} to {last}"


def sample_targets(table: SeriesTable, first_origin: int, n_rows: int) -> Targets:
    """About `n_rows` to learn from: some origins of each series, and some steps from each.

    A hash of the series and origin decides, so the choice depends on no row's values.
    """
    horizon = table.spec.horizon
    # The table's size counts only if most of it lies in the backtest.
    earlier = int((table.periods < first_origin).sum())
    each = 2 * n_rows / max(2 * earlier, len(table.periods) / 2)
    count = int(np.clip(round(each), min(_STEPS_AN_ORIGIN, horizon), horizon))
    origins = table.periods + 1
    hashes = mix(_series_hashes(table)[table.series] + origins.astype(np.uint64))
    chosen = np.flatnonzero(hashes / 2.0**64 < each / count)
    starts = (mix(hashes[chosen]) % np.uint64(horizon)).astype(np.int64)
    steps = (starts[:, None] + np.arange(count) * horizon // count) % horizon + 1
    return Targets(table.series[chosen].repeat(count), origins[chosen].repeat(count), steps.ravel())


def row_weights(metric: str, scales: Floats) -> Floats:
    """Where the metric is in the target's own units, a large series counts for more."""
    is_relative = metric == "mase" or METRICS[metric].takes_logs or METRICS[metric].divides_by_truth
    return np.ones(len(scales)) if is_relative else scales / scales.max(initial=1e-300)


def blend_weights(
    forecasts: Floats, truth: Floats, scales: Floats, metric: str, prior: Floats | None = None
) -> Floats:
    """(members,), from 0 up and with a sum of 1, for scaled `forecasts` (rows, members)."""
    count = forecasts.shape[1]
    start, pull = (np.full(count, 1 / count), 0.0) if prior is None else (prior, _PULL)
    loss = absolute_error if METRICS[metric].takes_absolute_errors else squared_error
    errors = (forecasts - truth[:, None]).clip(-WIDEST, WIDEST)
    weights = row_weights(metric, scales)

    def objective(shares: Floats) -> float:
        total = weights @ loss(np.zeros(len(truth)), errors @ shares[:, None])
        return float(np.log(total + 1e-12) + pull * np.sum((shares - start) ** 2))

    found = best_shares(objective, start).clip(0).round(3)
    found = min(found, *np.eye(count), key=objective) if len(truth) else start
    return np.asarray(found / found.sum())


def _series_hashes(table: SeriesTable) -> Hashes:
    return content_hashes(table.columns[table.spec.series].iloc[table.lasts])


def _kinds(columns: pd.DataFrame, layout: Layout) -> list[ColumnKind]:
    """A column that is no number is one of the table's own, or the last value of one."""

    def kind(name: str) -> ColumnKind:
        if columns[name].dtype.kind == "f":
            return NumberColumn(name=name)
        spellings = (name, name.removeprefix("last_"), name.removesuffix("_"))
        own = next(layout.kinds[one] for one in spellings if one in layout.kinds)
        return own.model_copy(update={"name": name})

    return list(map(kind, columns))


def _too_short(table: SeriesTable, split: SplitConfig) -> UserError:
    spec, start = table.spec, split.validation
    first, last = map(written_time, spec.calendar.times(np.sort(table.periods)[[0, -1]]))
    remedy = "Move split.validation" if isinstance(start, str) else "Shorten the horizon"
    return UserError(
        f"forecast.horizon: the series run from {first} to {last} in steps of "
        f"{spec.calendar.describe()}, which leaves too little to learn from and then score "
        f"{spec.horizon} steps. {remedy}, or add history."
    )
