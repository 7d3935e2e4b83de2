"""The features that a model asks for, fitted on some training rows.

A *key* sorts the rows into levels: by a category, or by a number whose values recur. The *cells* of
some keys are the combinations of their levels. The *clock* is the column that follows the split's
time. A block's *size* multiplies its columns, so that one penalty, or one distance, gives the
larger ones more say.
"""

from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from mlassess.array_types import Floats, Matrix
from mlassess.config.features import FeatureSettings, Recipe
from mlassess.errors import UserError
from mlassess.features.arrays import Arrays
from mlassess.features.assembly import side_by_side
from mlassess.features.blocks import Block, Blocks, Features, Term, Trend
from mlassess.features.categories import Categories
from mlassess.features.cells import CategoryKey, CellIndex, Indicators, Key, NumberKey, TargetMeans
from mlassess.features.crosses import CrossSearch, by_gain
from mlassess.features.dates import Dates
from mlassess.features.holidays import fit_holidays
from mlassess.features.matrix import Columns, Pixels, RawColumns, fit_columns
from mlassess.features.numbers import Numbers, winsorised
from mlassess.features.quantities import (
    SEASONS,
    Derived,
    Quantity,
    find_ages,
    find_clock,
    find_ratios,
)
from mlassess.features.splines import Beyond, Spline
from mlassess.features.tallies import find_tallies
from mlassess.features.target import Responses
from mlassess.features.text import TextSummary, Words
from mlassess.rows import Rows

Fitted = tuple[Block, Matrix | None]  # with the training rows' own columns, where those differ

_SEARCH_ROWS = 30_000  # enough to choose pairs of columns, and to fit a trend
_FEW_VALUES, MANY_VALUES = 10, 32
_MOST_CODES, _MOST_PAIRED = 20, 9
_ROWS_A_LEVEL = 3
_YEARS_FOR_SEASONS = 1.5  # with less, a season cannot be told from a trend
_PIECES, _WIDE = 8, 200
_TREND_HALF_LIFE, _TREND_PENALTY = 0.3, 8.0


class Encoded(NamedTuple):
    features: Features
    matrix: Matrix  # of the rows that the features were fitted on
    warnings: list[str]


def fit_features(
    recipe: Recipe, rows: Rows, ordered: dict[str, list[str]], log: bool, jobs: int
) -> Encoded:
    """`log` says whether the model learns the target's logs."""
    whole: Features
    if recipe.form == "table":
        whole = RawColumns(list(rows.columns))
        return Encoded(whole, whole.transform(rows.columns), [])
    if rows.full_scale:
        whole = Pixels(list(rows.columns), rows.full_scale)
        return Encoded(whole, rows.cached("pixels", lambda: whole.transform(rows.columns)), [])

    survey = rows.cached(("survey", repr(ordered), log), lambda: _Survey(rows, ordered, log, jobs))
    plain = _plain_columns(recipe, survey)
    makers = {"splines": _for_splines, "distances": _for_distances}
    fitted = makers.get(recipe.form, _beside_plain)(recipe, survey)
    if recipe.settings.holidays:
        fitted += survey.holidays
    fitted = [(block, own) for block, own in fitted if block.width]
    shows_plain = recipe.form not in makers and bool(plain.encoders)
    if not shows_plain and not fitted:
        reason = next(iter(survey.warnings), "No column varies in the training rows.")
        raise UserError(f"dataset: no column is left to learn from. {reason} Keep or add one.")
    if recipe.trend:
        fitted.append((_trend(survey), None))

    # An outlier cannot pull on a tree, so trees see the values as they are.
    table = survey.raw if recipe.form == "trees" else survey.table
    parts = [plain.transform(table, jobs)] if shows_plain else []
    if not fitted:
        return Encoded(plain, parts[0], survey.warnings)
    for block, own in fitted:
        parts.append(block.transform(survey.table) if own is None else own)
    sparse = recipe.form in ("one_hot", "splines")
    whole = Blocks(plain, shows_plain, [block for block, _ in fitted], sparse)
    return Encoded(whole, side_by_side(parts, sparse), survey.warnings)


class _Survey:
    """What the training rows' columns are. Each part is worked out once, for all recipes."""

    def __init__(self, rows: Rows, ordered: dict[str, list[str]], log: bool, jobs: int) -> None:
        # A copy without the cache that holds this survey, so that both are freed at once.
        self.rows, self.log = replace(rows, encodings={}), log
        self.raw = Arrays.of(rows.columns)
        self.table = _without_outliers(self.raw)
        self.texts = [name for name in rows.text if name in rows.columns]
        # A description that many rows share is a category as well as text.
        free = [n for n in self.texts if rows.columns[n].nunique() * _ROWS_A_LEVEL > len(rows)]
        names = [name for name in rows.columns if name not in free]
        self.plain, self.warnings = fit_columns(self.table, names, ordered, jobs)
        encoders = self.plain.encoders
        self.numbers = [one.column for one in encoders if isinstance(one, Numbers)]
        self.dates = [one for one in encoders if isinstance(one, Dates)]
        self.categories = [one for one in encoders if isinstance(one, Categories)]
        self.amounts = self.numbers + [one.column for one in self.dates]

    @cached_property
    def responses(self) -> Responses:
        return Responses.of(self.rows, self.log)

    @cached_property
    def sample(self) -> tuple[Arrays, Responses]:
        if len(self.rows) <= _SEARCH_ROWS:
            return self.table, self.responses
        chosen = self.rows.sample(_SEARCH_ROWS)
        return self.table.take(chosen), self.responses.take(chosen)

    @cached_property
    def clock(self) -> str | None:
        return find_clock(self.table, self.amounts, self.rows.times)

    @cached_property
    def ages(self) -> list[Quantity]:
        return find_ages(self.table, self.amounts, self.clock)

    @cached_property
    def cycles(self) -> list[Quantity]:
        """Each date's weekday, and its hour if it has one."""
        weekdays = [Quantity("weekday", (one.column,)) for one in self.dates]
        timed = [one.column for one in self.dates if "time_of_day" in one.parts]
        return weekdays + [Quantity("hour", (name,)) for name in timed]

    @cached_property
    def labels(self) -> list[Key]:
        return [CategoryKey.fit(one.column, self.table) for one in self.categories]

    @cached_property
    def points(self) -> list[Key]:
        """The numbers whose values recur, and the dates' cycles; the most predictive first."""
        quantities = [Quantity("value", (name,)) for name in self.numbers if name != self.clock]
        found = [NumberKey.fit(quantity, self.table) for quantity in quantities + self.cycles]
        most = len(self.rows) / _ROWS_A_LEVEL
        return by_gain([one for one in found if 1 < len(one.levels) < most], *self.sample)

    @cached_property
    def codes(self) -> list[Key]:
        """Whole numbers that may stand for things, as a model number does."""
        many = [one for one in self.points if len(one.levels) > _FEW_VALUES]
        return [one for one in many if not np.any(np.array(one.levels) % 1)][:_MOST_CODES]

    @cached_property
    def search(self) -> CrossSearch:
        return CrossSearch([*self.labels, *self.points], *self.sample)

    def crosses(self, settings: FeatureSettings) -> list[list[Key]]:
        pairs = self.search.pairs()[: settings.crosses] if settings.crosses else []
        deeper = self.search.deeper[: settings.deep_crosses] if settings.deep_crosses else []
        return pairs + deeper

    def wide_crosses(self) -> list[list[Key]]:
        """The categories of many levels, alone and in pairs, which no few splits can single out."""
        wide = [key for key in self.labels if len(key.levels) > MANY_VALUES]
        wide = by_gain(wide, *self.sample)[:_MOST_PAIRED]
        return [list(keys) for count in (1, 2) for keys in combinations(wide, count)]

    @cached_property
    def words(self) -> list[Words]:
        fitted = [Words.fit(name, self.raw) for name in self.texts]
        return [words for words in fitted if words.width]

    @cached_property
    def summaries(self) -> list[Fitted]:
        return [TextSummary.fit_transform(one, self.raw, self.responses) for one in self.words]

    @cached_property
    def holidays(self) -> list[Fitted]:
        for dates in self.dates:
            if dates.column == self.clock and _spans_seasons(dates):
                return list(fit_holidays(dates.column, self.table[dates.column], self.responses))
        return []

    def varying(self, quantities: list[Quantity]) -> list[tuple[Quantity, Floats]]:
        """Those that are known in some rows and not the same in all, with their values."""
        pairs = [(quantity, quantity.values(self.table)) for quantity in quantities]
        return [
            (quantity, values)
            for quantity, values in pairs
            if (values != values[0]).any() and not np.isnan(values).all()
        ]

    def derived(self, settings: FeatureSettings) -> list[Quantity]:
        ages = self.ages if settings.ages else []
        if not settings.ratios:
            return ages
        table, responses = self.sample
        numbers = [name for name in self.numbers if name != self.clock]
        return ages + find_ratios(table, numbers, responses, settings.ratios)

    def means(
        self, keys: list[list[Key]], size: float = 1.0, counted: bool = False
    ) -> list[Fitted]:
        given = self.table, self.responses, size, counted
        return [TargetMeans.fit_transform(one, *given) for one in keys]

    def indicators(self, keys: list[list[Key]], size: float) -> list[Indicators]:
        return [Indicators(CellIndex.fit(one, self.table, fewest_rows=2), size) for one in keys]


def _without_outliers(table: Arrays) -> Arrays:
    columns = {name: table[name] for name in table.names}
    for name, values in columns.items():
        if isinstance(values, np.ndarray):  # numbers or dates
            columns[name] = winsorised(values)
    return Arrays(columns, len(table))


def _plain_columns(recipe: Recipe, survey: _Survey) -> Columns:
    """The table's own columns, with the imputation, centring and date parts of the recipe."""
    encoders = []
    for encoder in survey.plain.encoders:
        if not recipe.settings.calendar and encoder.column == survey.clock:
            if not isinstance(encoder, Dates):
                continue
            cycles = [name for name in ("weekday", "time_of_day") if name in encoder.parts]
            encoder = replace(encoder, parts={name: encoder.parts[name] for name in cycles})
        if recipe.native_missing and isinstance(encoder, Numbers):
            encoder = replace(encoder, keeps_missing=encoder.flag)
        if recipe.centred and not isinstance(encoder, Categories):
            encoder = encoder.centred()
        encoders.append(encoder)
    return Columns(encoders, linear=recipe.form == "one_hot")


def _beside_plain(recipe: Recipe, survey: _Survey) -> list[Fitted]:
    """What is added to the plain columns, for trees and for a linear model without splines."""
    settings, fitted = recipe.settings, list[Fitted]()
    for quantity, values in survey.varying(survey.derived(settings)):
        if recipe.form == "trees":
            fitted.append((Derived.fit(quantity, values, recipe.native_missing), None))
        else:
            fitted.append((Spline.fit(quantity, values, 0, (1.0, 0.0)), None))
    keys = survey.crosses(settings)
    if settings.target_encoding:
        keys = [[key] for key in [*survey.labels, *survey.codes] if len(key.levels) > 2] + keys
    wide = survey.wide_crosses() if settings.counts and recipe.form == "trees" else []
    fitted += survey.means([one for one in keys if one not in wide])
    fitted += survey.means(wide, counted=True)
    if settings.tallies:
        names = [one.column for one in survey.categories]
        fitted += [(block, None) for block in find_tallies(survey.table, names)]
    if recipe.form == "trees":
        return fitted + survey.summaries
    return fitted + [(words, None) for words in survey.words]


def _for_splines(recipe: Recipe, survey: _Survey) -> list[Fitted]:
    """A sparse matrix's blocks for a linear model: curves, indicators and words."""
    settings = recipe.settings
    terms = _linear_terms(settings, survey)
    terms += survey.indicators([[key] for key in survey.codes], size=0.5)
    terms += survey.indicators(survey.crosses(settings), size=0.7)
    if survey.clock and settings.calendar:
        # What was peculiar to one day is then not put down to the other columns.
        days = NumberKey.fit(Quantity("value", (survey.clock,)), survey.table)
        terms += survey.indicators([[days]], size=1.0)
    fitted: list[Fitted] = [(term, None) for term in terms]
    if settings.target_encoding:
        fitted += survey.means([[key] for key in [*survey.labels, *survey.codes]])
    return fitted


def _linear_terms(settings: FeatureSettings, survey: _Survey) -> list[Term]:
    pieces = settings.splines
    if pieces is None:
        pieces = _PIECES if len(survey.numbers) <= _WIDE else 0
    terms: list[Term] = [*_curves(settings, survey, pieces, size=0.5)]
    terms += _time_curves(settings, survey, 2 * pieces, size=3.0, beyond="extend")
    terms += survey.indicators([[key] for key in survey.labels], size=1.0)
    return terms + [replace(words, size=3.0) for words in survey.words]


def _curves(settings: FeatureSettings, survey: _Survey, pieces: int, size: float) -> list[Spline]:
    """Of every number and date but the clock, and of what is derived from them."""
    quantities = [Quantity("value", (name,)) for name in survey.amounts if name != survey.clock]
    quantities += survey.cycles + survey.derived(settings)
    curves = [Spline.fit(*one, pieces, (size, size)) for one in survey.varying(quantities)]
    for dates in survey.dates:
        if _spans_seasons(dates) and (settings.calendar or dates.column != survey.clock):
            seasons = survey.varying([Quantity(wave, (dates.column,)) for wave in SEASONS])
            curves += [Spline.fit(*one, 0, (size * 0.7, 0.0)) for one in seasons]
    return curves


def _time_curves(
    settings: FeatureSettings, survey: _Survey, pieces: int, size: float, beyond: Beyond
) -> list[Spline]:
    if not survey.clock or not settings.calendar:
        return []
    if any(one.column == survey.clock and not _spans_seasons(one) for one in survey.dates):
        pieces = 0
    clock = Quantity("value", (survey.clock,))
    return [Spline.fit(clock, clock.values(survey.table), pieces, (size, 0.5), beyond)]


def _spans_seasons(dates: Dates) -> bool:
    first, last = dates.parts["days_since_1970"].span
    return last - first > _YEARS_FOR_SEASONS * 365


def _for_distances(recipe: Recipe, survey: _Survey) -> list[Fitted]:
    """A few dense columns of like scale, for a kernel. Target means stand for many categories."""
    settings = recipe.settings
    blocks: list[Block] = [*_curves(settings, survey, pieces=0, size=1.0)]
    blocks += _time_curves(settings, survey, pieces=0, size=1.0, beyond="hold")
    for key, encoder in zip(survey.labels, survey.categories, strict=True):
        n_cells = len(key.levels) + encoder.flag
        most = MANY_VALUES if n_cells > 2 else n_cells - 1
        fewest_rows = min(5, len(survey.rows) // 20)
        blocks.append(Indicators(CellIndex.fit([key], survey.table, fewest_rows, most), size=0.7))
    keys = [[key] for key in survey.labels if len(key.levels) > 4]
    keys += [[key] for key in survey.codes if len(key.levels) > MANY_VALUES]
    fitted: list[Fitted] = [(block, None) for block in blocks]
    fitted += survey.means(keys, size=2.0) + survey.summaries
    return fitted + survey.means(survey.crosses(settings))


def _trend(survey: _Survey) -> Trend:
    """A ridge regression, on recent rows most, of the target in its own deviations."""
    from sklearn.linear_model import Ridge

    terms = [term for term in _linear_terms(FeatureSettings(ages=True), survey) if term.width]
    if not terms:
        return Trend([], [], 0.0)
    table, responses = survey.sample
    recency = survey.rows.recency(_TREND_HALF_LIFE)[survey.rows.sample(_SEARCH_ROWS)]
    matrix = side_by_side([term.transform(table) for term in terms], as_sparse=True)
    ridge = Ridge(_TREND_PENALTY, solver="sparse_cg", tol=1e-3)
    ridge.fit(matrix, responses.values[:, 0], responses.weights * recency)
    return Trend(terms, ridge.coef_.astype(np.float64).round(7).tolist(), float(ridge.intercept_))
