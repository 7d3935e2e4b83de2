"""The findings that predictions alone reveal, whoever made them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from mlassess.advice import finding
from mlassess.assessment.comparison import difference, verdict
from mlassess.assessment.formulas.values import in_logs
from mlassess.assessment.intervals import level_swings, scores_with_intervals, tails
from mlassess.assessment.predictions import Predictions, decide
from mlassess.assessment.resampling import Units
from mlassess.assessment.statistics import statistic
from mlassess.assessment.summary import Baseline, guesses
from mlassess.assessment.variance import swings_in
from mlassess.errors import listing
from mlassess.metrics import METRICS, skill_metric
from mlassess.record import Finding

_PART_NAMES = {"oob": "out-of-bag", "train": "training", "validation": "validation"}
_IMBALANCED_FROM = 0.85  # the share of the commonest class
_OVERFITS_FROM = 0.25  # of the baseline's squared error, between training and held-out rows
_ENSEMBLE_KEEPS = 0.2  # of its training skill, at the least, on rows it has not seen
_SHIFT_FROM = 1.1  # the validation error over the out-of-bag one
_CONSTANT = "a baseline that ignores every feature"
_BIASED_FROM = 0.1
_CLEARLY_BIASED = 0.05  # the least that must be left at the interval's end, if logs are no cause
_UNRELIABLE = "unreliable-interval"
_FEWEST_UNITS = 12
_FEWEST_BLOCKS = 5
_FEWEST_OF_A_CLASS = 10
_SLOW_SWINGS = 2.5  # times the variance that the blocks show
_EVIDENT = 0.99
_HEAVY_TAILS = 20  # degrees of freedom, by the kurtosis
_HEAVY_FOR_ITS_SIZE = 0.06  # of the units; the squares of normal errors keep 0.2


def model_findings(
    names: Sequence[str],
    parts: Mapping[str, Predictions],
    baseline: Baseline | None,
    *,
    log_target: bool = False,
    ensemble: bool = False,
    last_fold: tuple[Predictions, Predictions] | None = None,
    drifting: Sequence[str] = (),
    baseline_name: str = _CONSTANT,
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
        is_given_up = METRICS[name].needs == "labels" and _has_own_threshold(scored)
        judge = "roc_auc" if is_given_up else name
        guessed = guesses(judge, baseline)
        if part == "oob":  # a row that was in every bag has no prediction
            guessed = guessed.take(np.flatnonzero(guessed.about["row"].isin(scored.about["row"])))
        found.append(no_better_than_baseline(judge, part, scored, guessed, baseline_name))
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


def no_better_than_baseline(
    name: str, part: str, model: Predictions, baseline: Predictions, baseline_name: str = _CONSTANT
) -> Finding | None:
    """Raised unless `compare` would call the model better than the baseline on the same rows."""
    ours, theirs = statistic(name, model).value, statistic(name, baseline).value
    if ours is None or theirs is None:
        return None
    change, _ = difference(name, baseline, model)
    if verdict(name, change, 0) == "better":
        return None
    if change["low"] is None and METRICS[name].badness(ours) < METRICS[name].badness(theirs):
        return None  # with no interval, there is only the score to go by
    message = (
        f"The {_PART_NAMES[part]} {name} of {ours:.4g} is not clearly better "
        f"than the {theirs:.4g} of {baseline_name}."
    )
    return finding("no-better-than-baseline", message, model=ours, baseline=theirs)


def imbalance(names: Sequence[str], scored: Predictions) -> Finding | None:
    """One class is so common that always answering it scores well."""
    flattered = [name for name in names if METRICS[name].flattered_by_imbalance]
    if not flattered:
        return None
    totals = np.bincount(scored.truth, scored.weights)
    share = float(totals.max() / totals.sum())
    if share < _IMBALANCED_FROM:
        return None
    label = scored.classes[int(totals.argmax())]
    message = (
        f'{flattered[0].capitalize()} flatters here: always answering "{label}" scores {share:.4g}.'
    )
    return finding("imbalance", message, label=label, share=share)


def overfitting(
    parts: Mapping[str, Predictions], log_target: bool, ensemble: bool
) -> Finding | None:
    """The model does far better on its training rows than on others."""
    if "train" not in parts:
        return None
    train = _skill(parts["train"], log_target)
    skills = {
        part: _skill(parts[part], log_target) for part in ("oob", "validation") if part in parts
    }
    held_out = {part: skill for part, skill in skills.items() if skill is not None}
    if train is None or not held_out:
        return None
    # A shift lowers only the validation score, and few members only the out-of-bag one.
    part = max(held_out, key=lambda part: held_out[part])
    skill = held_out[part]
    if train - max(skill, 0) < _OVERFITS_FROM:
        return None
    # Deep trees memorise their rows by design; an ensemble is at fault only if little else is left.
    if ensemble and skill > _ENSEMBLE_KEEPS * train:
        return None
    message = (
        f"By {_measure(parts[part])}, the model removes {train:.0%} of the baseline's error on its "
        f"training rows, but {max(skill, 0):.0%} on the {_PART_NAMES[part]} rows."
    )
    if "oob" not in parts and "time" in parts["validation"].about:
        message += " With no out-of-bag score, a shift in time could be part of that."
    return finding("overfitting", message, train=train, held_out=skill, part=part)


def _measure(predictions: Predictions) -> str:
    if not predictions.classes:
        return "squared error"
    is_ranked = predictions.are_scores or predictions.probabilities is None
    return "wrong classes" if is_ranked else "Brier score"


def _skill(predictions: Predictions, log_target: bool) -> float | None:
    """The share of a constant guess's squared error that the predictions remove."""
    if not predictions.classes:
        return statistic("r2_log" if log_target else "r2", predictions).value
    totals = np.bincount(predictions.truth, predictions.weights)
    if np.count_nonzero(totals) < 2:
        return None
    shares = totals / totals.sum()
    if predictions.are_scores or predictions.probabilities is None:
        wrong = predictions.truth != predictions.predicted
        error, of_a_guess = np.average(wrong, weights=predictions.weights), 1 - shares.max()
    else:
        halved = len(predictions.classes) == 2
        error = (statistic("brier", predictions).value or 0.0) * (2 if halved else 1)
        of_a_guess = 1 - shares @ shares
    return float(1 - error / of_a_guess)


def time_shift(
    name: str, out_of_bag: Predictions, validation: Predictions, drifting: Sequence[str]
) -> Finding | None:
    """Later rows are harder for one model than unseen rows of its training period."""
    metric = METRICS[name]
    earlier = statistic(name, out_of_bag).value
    scores, _ = scores_with_intervals([name], validation)
    later = scores[name]["value"]
    best_case = scores[name]["high" if metric.higher_is_better else "low"]
    if earlier is None or later is None or best_case is None:
        return None
    usual = metric.shortfall(earlier)
    if metric.shortfall(best_case) <= usual or metric.shortfall(later) <= _SHIFT_FROM * usual:
        return None
    message = (
        f"The {name} is {earlier:.4g} on unseen rows of the training period (out-of-bag), but "
        f"{later:.4g} on later ones: the data changes over time."
    )
    advice = None
    if drifting:
        advice = (
            "Trust validation over out-of-bag. Try the columns that drift in dataset.drop: "
            f"{listing(drifting)}."
        )
    return finding("time-shift", message, advice=advice, oob=earlier, validation=later)


def biased_totals(scored: Predictions, log_target: bool) -> Finding | None:
    """Only for amounts: where values of both signs cancel, a total means little."""
    if scored.classes or scored.quantile or scored.truth.min() < 0:
        return None
    bias = statistic("bias", scored).value
    if bias is None or abs(bias) < _BIASED_FROM:
        return None
    scores, _ = scores_with_intervals(["bias"], scored)
    low, high = scores["bias"]["low"], scores["bias"]["high"]
    if low is None or high is None:
        return None
    # The mean of logs lies below the log of the mean, so there a shortfall needs less proof.
    from_logs = log_target and bias < 0 and _bias_from_logs(scored) < bias / 3
    if max(low, -high) <= (0 if from_logs else _CLEARLY_BIASED):
        return None

    message = (
        f"The predictions add up to {abs(bias):.0%} {'less' if bias < 0 else 'more'} than the "
        f"true total (a bias of {low:+.0%} to {high:+.0%})."
    )
    if from_logs:
        message += " A model of logs predicts typical values, which lie below the mean."
    advice = None if from_logs else _advice_without_logs(scored)
    return finding("biased-totals", message, advice=advice, bias=bias, low=low, high=high)


def _bias_from_logs(scored: Predictions) -> float:
    """The bias that would be left if the predicted logs were right on average."""
    logs = in_logs(scored)
    offset = np.average(logs.predicted - logs.truth, weights=scored.weights)
    centred = replace(scored, predicted=np.expm1(logs.predicted - offset))
    return statistic("bias", centred).value or 0.0


def _advice_without_logs(scored: Predictions) -> str:
    if "time" in scored.about:
        return (
            "The level may have moved since the training period. If totals matter, train on "
            "recent rows (dataset.train_where, refit: true), or on a target that does not trend."
        )
    return (
        "If totals matter, fit the target as it is with a squared error or poisson loss, on rows "
        "like these: an absolute error aims at the median."
    )


def unreliable_interval(name: str, scored: Predictions) -> Finding | None:
    """A 95% interval holds the truth less often: for few units, slow swings, or heavy tails."""
    units, one = Units.of(scored.about), statistic(name, scored)
    if one.value is None:
        return None
    opening = f"The interval of {name} may be too narrow:"

    if "time" in scored.about and not units.stretches:
        message = f"{opening} all its rows are of one time, so it cannot show how others differ."
        advice = "Score rows of several times, or give split.column a finer time."
        return finding(_UNRELIABLE, message, advice=advice, cause="few", units=1.0)

    if scored.classes and (count := _fewest_of_a_class(name, scored)) < _FEWEST_OF_A_CLASS:
        message = f"{opening} the rarest class has only {count} of the rows."
        advice = "Validate on more of them, with split.folds or more data."
        return finding(_UNRELIABLE, message, advice=advice, cause="few", units=float(count))

    # A forecast is for these very series, however few they are.
    for some in filter(None, (units, None if "step" in scored.about else units.groups)):
        if round(some.effective) < (_FEWEST_BLOCKS if some.stretches else _FEWEST_UNITS):
            message = f"{opening} it rests on few {some.noun} ({some.count:,})"
            if round(some.effective) < some.count:
                message += f", so uneven that they count as {some.effective:.0f}"
            advice = "Validate on more of them, with split.folds or a larger split.validation."
            return finding(
                _UNRELIABLE, f"{message}.", advice=advice, cause="few", units=some.effective
            )

    slowest = max(level_swings(scored, units), swings_in({one: 1}, units))
    if slowest.inflation > _SLOW_SWINGS and slowest.chance > _EVIDENT:
        message = (
            f"{opening} the rows swing so slowly over time that the period holds only a few "
            "swings. It has been widened for those, but cannot allow for slower ones."
        )
        advice = "Validate on a longer period, with split.folds or a larger split.validation."
        return finding(
            _UNRELIABLE, message, advice=advice, cause="swings", inflation=slowest.inflation
        )

    if METRICS[name].scale != "share":
        freedom = tails(one, units).freedom
        if freedom < min(_HEAVY_TAILS, _HEAVY_FOR_ITS_SIZE * units.count):
            message = (
                f"{opening} a few of the {units.count:,} {units.noun} have errors so large that "
                "they decide it, and other rows may hold larger ones."
            )
            advice = (
                "Check the worst rows for mistakes in the data, or judge by a metric that they "
                f"sway less, such as {'brier' if scored.classes else 'mae or rmsle'}."
            )
            return finding(_UNRELIABLE, message, advice=advice, cause="tails", freedom=freedom)
    return None


def _fewest_of_a_class(name: str, scored: Predictions) -> int:
    """Of several classes, a rare one hardly moves a metric that counts all rows alike."""
    counts = np.unique(scored.truth, return_counts=True)[1]
    by_class = METRICS[name].scale == "share" and not METRICS[name].flattered_by_imbalance
    return int(counts.min()) if len(counts) == 2 or by_class else len(scored)
