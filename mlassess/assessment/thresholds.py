"""Choosing the probability from which a row counts as positive, and what its errors cost."""

from typing import NamedTuple

import numpy as np

from mlassess.array_types import Floats, Mask
from mlassess.assessment.calibration import fit_calibration
from mlassess.assessment.intervals import wilson
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.resampling import Units
from mlassess.config.schema import Costs, ThresholdRule
from mlassess.record import Cost

_Z = 1.96  # the low end of a 95% interval
_CLEARLY = 2.5  # standard errors; more than usual, as the best of many thresholds is tested


class Tuned(NamedTuple):
    threshold: float
    warning: str | None = None  # how it falls short of the rule


def describe(rule: ThresholdRule) -> str:
    """What a tuned threshold aims for, to follow the word "for"."""
    if rule.costs:
        return (
            f"the lowest cost, at {rule.costs.false_positive:g} a false positive and "
            f"{rule.costs.false_negative:g} a false negative"
        )
    if rule.min_precision:
        return f"a precision of at least {rule.min_precision:g}"
    return f"a recall of at least {rule.min_recall:g}" if rule.min_recall else "the best F1"


def choose_threshold(rule: ThresholdRule, inner: Predictions) -> Tuned:
    """The threshold for `rule`, from predictions by models that had not seen their rows.

    The rows must hold a positive. A row at the threshold is positive.
    """
    cuts = _Cuts(inner)
    if rule.costs:
        return Tuned(_cheapest(rule.costs, cuts))
    if rule.maximize:
        f1 = 2 * cuts.hits / (cuts.called + cuts.hits[0])
        return Tuned(cuts.threshold(_best(f1, cuts.precision)))
    return _meet_minimum(rule, cuts)


def expected_cost(costs: Costs, predictions: Predictions) -> Cost:
    """The mean cost of a row, and that of the cheaper of always and never saying positive."""
    positive = predictions.truth == 1
    of_error = np.where(positive, costs.false_negative, costs.false_positive)

    def mean_cost(wrong: Mask) -> float:
        return float(np.average(of_error * wrong, weights=predictions.weights))

    return {
        "value": mean_cost(predictions.predicted != predictions.truth),
        "baseline": min(mean_cost(positive), mean_cost(~positive)),
    }


class _Cuts:
    """Every way to cut the rows by score. Cut `i` calls `levels[i]` and all above it positive."""

    def __init__(self, inner: Predictions) -> None:
        self.inner = inner.take(np.flatnonzero(inner.weights))
        assert self.inner.probabilities is not None
        self.weights = self.inner.weights
        self.positive = self.inner.truth == 1
        self.levels, self.level = np.unique(self.inner.probabilities[:, 1], return_inverse=True)
        self.called = self.totals(self.weights)
        self.hits = self.totals(self.weights * self.positive)
        self.precision = self.hits / self.called
        self.recall = self.hits / self.hits[0]

    def totals(self, values: Floats) -> Floats:
        """`values` (rows,) added up over the rows that each cut calls positive: (cuts,)."""
        by_level = np.bincount(self.level, values)
        return np.cumsum(by_level[::-1], dtype=np.float64)[::-1]

    def threshold(self, cut: int) -> float:
        """Halfway down to the next score, so that new rows near this one fall on its side.

        The cut past the last calls none of the rows positive.
        """
        if cut == 0:
            return 0.0
        below = self.levels[cut - 1]
        above = self.levels[cut] if cut < len(self.levels) else 1.0
        return float(max((below + above) / 2, np.nextafter(below, np.inf)))

    def variance_of_sum(self, terms: Floats) -> float:
        """Of `terms` (rows,), where the rows of a group or a stretch of time vary together."""
        centred = terms - terms.mean()
        units = Units.of(self.inner.about)
        sums = [one.add_up(centred[:, None]) for one in (units, units.groups) if one]
        return max(float((one**2).sum()) for one in (centred, *sums))


def _best(aim: Floats, tie_break: Floats) -> int:
    return int(np.lexsort((tie_break, aim))[-1])


def _meet_minimum(rule: ThresholdRule, cuts: _Cuts) -> Tuned:
    """The best cut whose lower confidence bound on precision, or on recall, reaches the minimum.

    A cut that only just reaches it on these rows would miss it on new ones half the time.
    """
    weights = cuts.weights
    if rule.min_precision:
        minimum, share, aim = rule.min_precision, cuts.precision, cuts.recall
        n_rows = cuts.called**2 / cuts.totals(weights**2)
    else:
        assert rule.min_recall
        minimum, share, aim = rule.min_recall, cuts.recall, cuts.precision
        n_rows = cuts.hits[0] ** 2 / (weights[cuts.positive] ** 2).sum()

    reaching = share >= minimum
    if reaching.any():
        # Rows that vary together count for fewer, by the design effect at the plain best cut.
        plain = _best(np.where(reaching, aim, -1), share)
        called = cuts.level >= plain
        counted, success = (
            (called, cuts.positive) if rule.min_precision else (cuts.positive, called)
        )
        terms = weights * counted * (success - share[plain])
        if terms.any():
            n_rows = n_rows * (terms @ terms) / cuts.variance_of_sum(terms)
    bound, _ = wilson(share, n_rows, _Z)

    if (bound >= minimum).any():
        return Tuned(cuts.threshold(_best(np.where(bound >= minimum, aim, -1), share)))
    if reaching.any():
        surest = _best(np.where(reaching, bound, -1), aim)
        warning = (
            f"The training rows are too few to be sure of {describe(rule)}. The surest threshold "
            f"is used, at which new rows may give as little as {bound[surest]:.2f}."
        )
        return Tuned(cuts.threshold(surest), warning)
    closest = _best(bound, aim)
    warning = (
        f"No threshold gives {describe(rule)} on the training rows, so the one that comes "
        f"closest is used, which gives {share[closest]:.2f}."
    )
    return Tuned(cuts.threshold(closest), warning)


def _cheapest(costs: Costs, cuts: _Cuts) -> float:
    """The threshold at which a row's calibrated probability makes the two answers cost the same.

    That is steadier than the cut that happened to cost least on these rows, which is taken only
    if it is clearly cheaper.
    """
    steady = costs.false_positive / (costs.false_positive + costs.false_negative)
    if calibration := fit_calibration(cuts.inner):
        steady = float(np.clip(calibration.output_for(steady), 0, np.nextafter(1, 2)))

    # What calling a row positive saves, against calling it negative.
    savings = cuts.weights * np.where(cuts.positive, costs.false_negative, -costs.false_positive)
    cheapest = int(np.append(cuts.totals(savings), 0).argmax())
    gains = savings * (cuts.level >= cheapest) - savings * (cuts.levels[cuts.level] >= steady)
    is_clear = gains.sum() > _CLEARLY * np.sqrt(cuts.variance_of_sum(gains))
    return cuts.threshold(cheapest) if is_clear else steady
