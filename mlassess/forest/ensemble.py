"""Fitting a forest: code the table once, then grow one tree per task."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

import numpy as np

from mlassess.forest import compiling
from mlassess.forest.coding import code_table
from mlassess.forest.compiling import Array
from mlassess.forest.grower import grow_tree
from mlassess.forest.nodes import Nodes, join
from mlassess.forest.sampling import Sampler
from mlassess.forest.settings import ForestSettings
from mlassess.forest.table import CodedTable
from mlassess.forest.threads import in_threads
from mlassess.forest.trees import Trees

__all__ = ["FittedForest", "ForestSettings", "checked_weights", "fit_forest"]


@dataclass(frozen=True, eq=False)
class FittedForest:
    trees: Trees
    in_bag: Array | None  # as `Trees.predict_with_oob` takes it; None without a bootstrap
    importances: Array  # (n_features,) each feature's share of the gain, averaged over the trees


def fit_forest(
    X: Array,
    y: Array,
    settings: ForestSettings,
    *,
    n_classes: int,
    seed: int,
    n_jobs: int,
    sample_weight: Array | None = None,
    categorical: Collection[int] = (),
    on_tree: Callable[[int], None] | None = None,
    on_compile: Callable[[], None] | None = None,
) -> FittedForest:
    """Fit X, float32 (n_rows, n_features) with NaN for missing, to y (n_rows,).

    `n_classes` is 0 for regression; otherwise y holds classes from 0 to `n_classes - 1`. A column
    in `categorical` may also be split on a set of values, if all are whole numbers from 0 to 255.
    `on_tree` gets the number of trees done, and `on_compile` is called before a compilation, both
    in the calling thread. The result does not depend on `n_jobs`.
    """
    X, y = np.asarray(X, np.float32), np.asarray(y, np.float64)
    if n_jobs < 1:
        raise ValueError(f"n_jobs must be at least 1, not {n_jobs}")
    _check_table(X, y, n_classes)
    weights = None if sample_weight is None else checked_weights(sample_weight, len(y))
    _check_categorical(categorical, X.shape[1], settings)
    compiling.load(on_compile=on_compile)

    n_rows, n_features = X.shape
    rules = settings.rules(n_rows, n_features, n_classes)._replace(
        category_sets=len(categorical) > 0
    )
    table = code_table(X, set(categorical), n_jobs, rules.max_features)
    sampler = Sampler(y, weights, settings.n_draws(n_rows) if settings.bootstrap else None)
    bag_shape = (settings.n_estimators, (n_rows + 7) // 8)
    in_bag = np.empty(bag_shape, np.uint8) if settings.bootstrap else None

    def grow(table: CodedTable, index: int) -> tuple[Nodes, Array]:
        rng = np.random.default_rng([seed, index])
        sample = sampler.draw(rng)
        if in_bag is not None:
            drawn = np.zeros(n_rows, np.bool_)
            drawn[sample.rows] = True
            in_bag[index] = np.packbits(drawn, bitorder="little")
        return grow_tree(table, rules, sample, int(rng.integers(1, 2**63)))

    grown = []
    for tree in in_threads(partial(grow, table), range(settings.n_estimators), n_jobs):
        grown.append(tree)
        if on_tree:
            on_tree(len(grown))
    del table  # Joining holds the trees twice, and would be the peak of memory.
    trees = Trees(join([nodes for nodes, _ in grown]), n_features, max(1, int(n_classes)))
    importances = _shares(np.sum([_shares(gains) for _, gains in grown], axis=0))
    return FittedForest(trees, in_bag, importances)


def _shares(amounts: Array) -> Array:
    return amounts / (amounts.sum() or 1.0)


def _check_table(X: Array, y: Array, n_classes: int) -> None:
    if X.ndim != 2 or X.size == 0 or y.shape != X.shape[:1]:
        raise ValueError(f"X must be a table with a row for each y, not {X.shape} for {y.shape}")
    if len(X) >= 2**31:
        raise ValueError(f"X has {len(X):,} rows; the limit is {2**31 - 1:,}")
    if not np.all(np.abs(y) < 1e100):  # Sums of squares must not overflow.
        raise ValueError("y holds NaN, infinity or a value beyond 1e100")
    if n_classes and not np.all((y >= 0) & (y < n_classes) & (y == np.floor(y))):
        raise ValueError(f"y must hold classes from 0 to {n_classes - 1}")


def _check_categorical(columns: Collection[int], n_features: int, settings: ForestSettings) -> None:
    for column in columns:
        if isinstance(column, bool | np.bool_) or column not in range(n_features):
            raise ValueError(f"categorical features are 0 to {n_features - 1}, not {column!r}")
    if len(columns) and settings.splitter == "random":
        raise ValueError("splits on sets of categories need splitter='best'")


def checked_weights(sample_weight: Array, n_rows: int) -> Array:
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight must have shape {(n_rows,)}, not {weights.shape}")
    if not np.all(np.isfinite(weights) & (weights >= 0)):
        raise ValueError("sample_weight must be finite and not negative")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row")
    # Scaling by a power of two is exact, and keeps products of weights in range.
    return np.asarray(np.ldexp(weights, -np.frexp(weights.max())[1]))
