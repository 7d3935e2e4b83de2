"""Finding the validation rows that two runs share."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from mlassess.array_types import Indices
from mlassess.assessment.predictions import Predictions
from mlassess.errors import UserError, listing, quote
from mlassess.reading.keys import usual_spelling

_FEWEST_SHARED = 30
_LEAST_SHARE = 0.5  # of the smaller run's rows; two unrelated draws share less
_LEAST_SHARE_BY_TIME = 0.1  # a window that moves on soon leaves most of its rows behind
_COINCIDENCE = 1e-3  # the chance at which true values that agree no longer show the same rows
_FLOAT32 = 1e-7  # loose enough for values that another tool wrote out in single precision
_SAME_SPLIT = "Train both with the same dataset and split settings."


class _Match(NamedTuple):
    by: str  # the column of `about`
    in_base: Indices
    in_new: Indices
    complete: bool  # whether it holds every row of both runs


def pair(base: Predictions, new: Predictions) -> tuple[Predictions, Predictions]:
    """Both on the rows that they share, in BASE's order of rows and classes.

    Neither model learnt from a shared row, so those rows compare them fairly. Raises a UserError
    that says why, if they are too few or cannot be shown to be the same rows.
    """
    if bool(base.classes) != bool(new.classes):
        raise UserError(
            "one is a regression and the other a classification. Pick runs of one task."
        )
    if ("step" in base.about) != ("step" in new.about):
        raise UserError(
            "only one is a forecast, and the other may use what was not known at an origin. Pick "
            "two forecasts."
        )
    match = _best_match(base, new)
    shared = len(match.in_base)
    overlap = (
        f"their validation rows differ: {len(base):,} and {len(new):,} rows, of which "
        f"{shared:,} match by {match.by}"
    )
    if not match.complete and shared < (needed := _rows_needed(base, new)):
        raise UserError(f"{overlap}, too few: it takes {needed:,}. {_remedy(match, base)}")

    base, new = _with_same_classes(base.take(match.in_base), new.take(match.in_new))
    if differing := _differing_truths(base, new, match.by):
        if match.complete:
            raise UserError(f"{differing}. {_SAME_SPLIT}")
        raise UserError(f"{overlap}, and {differing}. {_remedy(match, base)}")
    # A row number, or an id that is one, may have passed to another row since.
    if not match.complete and match.by != "key" and _could_agree_by_chance(base):
        raise UserError(
            f"{overlap}, too few to show that they are the same rows, as nearly all have one "
            f"true value. {_remedy(match, base)}"
        )
    _require_same_weights(base, new, match.by)
    return base, new


def _best_match(base: Predictions, new: Predictions) -> _Match:
    if "id" in base.about and "id" in new.about:
        return _match(base, new, "id")
    if "key" not in base.about or "key" not in new.about:
        return _match(base, new, "row")
    by_key = _match(base, new, "key")
    if by_key.complete or "step" in base.about:
        return by_key
    # Keys follow the rows' contents, so an edited column changes them though no row has moved.
    by_row = _match(base, new, "row")
    needed = _rows_needed(base, new)
    finds_more = by_row.complete or len(by_key.in_base) < needed <= len(by_row.in_base)
    return by_row if finds_more and _same_places(by_key, base, new) else by_key


def _same_places(match: _Match, base: Predictions, new: Predictions) -> bool:
    """Whether every matched row has the same row number in both tables."""
    before = base.about["row"].to_numpy()[match.in_base]
    after = new.about["row"].to_numpy()[match.in_new]
    return np.array_equal(before, after)


def _match(base: Predictions, new: Predictions, by: str) -> _Match:
    labels = [one.about[by] for one in (base, new)]
    if by == "id":
        labels = [usual_spelling(pa.array(ids, pa.large_string())).to_pandas() for ids in labels]
    wanted, offered = map(pd.Index, labels)
    if not (wanted.is_unique and offered.is_unique):
        wanted, offered = map(_numbered, labels)
    position = offered.get_indexer(wanted)
    in_base = np.flatnonzero(position >= 0)
    return _Match(by, in_base, position[in_base], len(in_base) == len(base) == len(new))


def _numbered(labels: pd.Series) -> pd.MultiIndex:
    """Each label with the count of its earlier copies, so that copies pair in their order."""
    return pd.MultiIndex.from_arrays([labels, labels.groupby(labels, dropna=False).cumcount()])


def _rows_needed(base: Predictions, new: Predictions) -> int:
    by_time = "time" in base.about and "time" in new.about
    share = _LEAST_SHARE_BY_TIME if by_time else _LEAST_SHARE
    return max(_FEWEST_SHARED, math.ceil(share * min(len(base), len(new))))


def _remedy(match: _Match, base: Predictions) -> str:
    if "step" in base.about:
        advice = "Give both the same horizon, and the same first origin in split.validation"
    elif "time" in base.about:
        advice = "Start both validation periods on one date with split.validation"
    else:
        advice = "Train both with the same split, and with split.stable: true if the table grows"
    advice += ", or score both on new rows with `compare --on FILE`."
    return advice + " For `score`, give --id." * (match.by == "row")


def _differing_truths(base: Predictions, new: Predictions, by: str) -> str | None:
    """In words, where the true values of paired rows differ; None if nowhere."""
    differs = ~np.isclose(base.truth, new.truth, rtol=_FLOAT32, atol=0)
    if not differs.any():
        return None
    at = int(differs.argmax())
    first, second = base.truth[at], new.truth[at]
    if base.classes:
        first, second = base.classes[first], new.classes[second]
    place = "row" if by == "key" else by  # a key means nothing to a reader
    return (
        f"their true values differ in {differs.sum():,} rows, first at {place} "
        f"{quote(base.about[place][at])}: {quote(first)} and {quote(second)}"
    )


def _could_agree_by_chance(shared: Predictions) -> bool:
    """Whether other rows, drawn from the same values, might well have matched them all."""
    shares = pd.Series(shared.truth).value_counts(normalize=True).to_numpy()
    return float(shares @ shares) ** len(shared) > _COINCIDENCE


def _require_same_weights(base: Predictions, new: Predictions, by: str) -> None:
    if base.quantile != new.quantile:
        raise UserError("they predict different quantiles. Give both the same `quantile`.")
    differs = ~np.isclose(base.weights, new.weights, rtol=10 * _FLOAT32, atol=0)
    if not differs.any():
        return
    if ("weight" in base.about) != ("weight" in new.about):
        problem = "only one of them weighs its rows"
    else:
        problem = f"they weigh the rows that match by {by} differently"
    raise UserError(
        f"{problem}, so their scores measure different things. Give both the same dataset.weight."
    )


def _with_same_classes(base: Predictions, new: Predictions) -> tuple[Predictions, Predictions]:
    if base.classes == new.classes:
        return base, new
    if len(base.classes) == 2 or len(new.classes) == 2:
        raise UserError(
            f"their classes differ: {listing(base.classes)} and {listing(new.classes)} (of two, "
            "the last is the positive one). Give both the same target and positive class."
        )
    classes = list(dict.fromkeys(base.classes + new.classes))
    return _recoded(base, classes), _recoded(new, classes)


def _recoded(old: Predictions, classes: list[str]) -> Predictions:
    """With codes into `classes`, which hold all of its own. The others get no probability."""
    codes = pd.Index(classes).get_indexer(old.classes)
    probabilities = None
    if old.probabilities is not None:
        probabilities = np.zeros((len(old), len(classes)))
        probabilities[:, codes] = old.probabilities
    truth, predicted = codes[old.truth], codes[old.predicted]
    return replace(
        old, truth=truth, predicted=predicted, classes=classes, probabilities=probabilities
    )
