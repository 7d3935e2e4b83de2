"""A run in a few plain sentences, which open its page and stand for it in a notebook."""

from collections.abc import Iterator
from pathlib import PurePath

import numpy as np

from mlassess.assessment.predictions import Predictions
from mlassess.experiment.saved import load_predictions
from mlassess.metrics import METRICS, skill_metric
from mlassess.record import Importance, Record, headline_part, is_trained, metric_names
from mlassess.reports import insights, run_report
from mlassess.reports.blocks import Paragraph
from mlassess.reports.html.page import Overview, Piece, render_fragment
from mlassess.reports.html.paths import without_folders
from mlassess.reports.text import joined, number, plural, rounded, share
from mlassess.store.explanation import Explanation, read_explanation
from mlassess.store.run import SavedRun

_MOST_NAMED, _LONGEST_NAME = 3, 60
_CHANGES = {
    "worse": "It has got worse since it was first tested, by more than chance explains.",
    "better": "It does better here than when it was first tested.",
    "equivalent": "It does no worse here than when it was first tested.",
    "inconclusive": "Any change since it was first tested could be chance.",
}
_CONCERNS = {
    "no-better-than-baseline": "the model is not clearly better than guessing",
    "overfitting": "it does much better on the rows that it learnt from than on others",
    "time-shift": "it does worse on later rows than on those of its own time",
    "drift": "some columns have changed since the rows that it learnt from",
    "leakage": "a column may give the answer away",
    "duplicate-rows": "it was tested on copies of rows that it learnt from",
    "random-split-on-time": "it was tested on dates that it had already seen",
    "imbalance": "one class is so common that guessing it is mostly right",
    "not-converged": "training stopped before it had settled",
    "repeated-entities": "it was tested on people or things that it had already seen",
    "unreliable-interval": "the score is less certain than it looks",
    "biased-totals": "its predictions do not add up to the true total",
    "test-reused": "the rows kept for a last check have been used more than once",
}


def run_summary_html(run: SavedRun) -> str:
    """A fragment to embed in another page: no figure, no script, and styles for itself alone."""
    if not run.finished:
        _, *status = run_report.run_report(without_folders(run.fields))
        return render_fragment(run.name, f"run {run.id}", status)
    record = without_folders(run.record)
    predictions = load_predictions(run, headline_part(record))
    pieces: list[Piece] = [
        summary(record, predictions, read_explanation(run)),
        *run_report.scores(record),
        *run_report.if_new(record),
        *run_report.change(record),
        *run_report.decisions(record),
        *run_report.test_scores(record),
        *run_report.gates(record),
        *insights.weak_spots(record),
        *findings(record),
        *run_report.warnings(record),
    ]
    return render_fragment(run.name, f"{record['model']} · run {run.id}", pieces)


def findings(record: Record) -> list[Piece]:
    """Without how to silence one, which is of no use to a page's reader."""
    return [block for block in run_report.findings(record) if not isinstance(block, Paragraph)]


def summary(record: Record, predictions: Predictions, explained: Explanation | None) -> Overview:
    """How far off the model is, against guessing, on which rows, and what to look into."""
    target = _named(record["data"]["target"])
    describe = _classes if predictions.classes else _amounts
    errors = describe(record, predictions) if predictions.weights.any() else []
    paragraphs = [
        [f"This model predicts {target}.", *errors, *_cost(record), *_against_guessing(record)],
        [*_rows(record, predictions), *_change(record)],
        [*_reliance(record, explained), _concerns(record)],
    ]
    return Overview([" ".join(sentences) for sentences in paragraphs])


def _named(text: str) -> str:
    cut = text if len(text) <= _LONGEST_NAME else text[:_LONGEST_NAME] + "…"
    return f"“{cut}”"


def _amounts(record: Record, predictions: Predictions) -> Iterator[str]:
    if shares := record.get("quantile_shares", {}).get(headline_part(record)):
        yield (
            f"It aims for {share(shares['quantile'])} of the true values to lie below its "
            f"prediction, and {share(shares['below'])} do."
        )
        return
    truth, weights = predictions.truth, predictions.weights
    misses = np.abs(predictions.predicted - truth)

    def bounds(values: np.ndarray) -> list[float]:
        return list(np.quantile(values, [0.5, 0.9], method="inverted_cdf", weights=weights))

    half, most = map(rounded, bounds(misses))
    if METRICS[metric_names(record)[0]].takes_logs and truth.min() > 0:
        half, most = map(share, bounds(misses / truth))
    yield (
        f"Half of its predictions are within {half} of the true value, and nine in ten are within "
        f"{most}."
    )


def _classes(record: Record, predictions: Predictions) -> Iterator[str]:
    truth, weights = predictions.truth, predictions.weights
    right = truth == predictions.predicted
    sizes = np.bincount(truth, weights)
    commonest = _named(predictions.classes[sizes.argmax()])
    if _is_judged_by_accuracy(record):
        yield (
            f"It is right for {share(np.average(right, weights=weights))} of rows; always "
            f"answering {commonest} would be right for {share(sizes.max() / sizes.sum())}."
        )
    actual, called = (weights[codes == 1].sum() for codes in (truth, predictions.predicted))
    if len(predictions.classes) != 2 or not actual:
        return
    label, found = _named(predictions.classes[1]), weights[right & (truth == 1)].sum()
    if called:
        yield (
            f"It finds {share(found / actual)} of the {label} rows, and when it says {label} it "
            f"is right {share(found / called)} of the time."
        )
    else:
        yield f"It never answers {label}."


def _is_judged_by_accuracy(record: Record) -> bool:
    """Only the main score is set against guessing, so that the question has one answer."""
    return metric_names(record)[0] == "accuracy"


def _cost(record: Record) -> Iterator[str]:
    if cost := record.get("costs", {}).get(headline_part(record)):
        yield (
            f"At the prices set for its two kinds of mistake it costs {rounded(cost['value'])} a "
            f"row, against {rounded(cost['baseline'])} for the cheaper fixed answer."
        )


def _against_guessing(record: Record) -> Iterator[str]:
    name, metrics = skill_metric(metric_names(record)), record["metrics"]
    score = metrics[headline_part(record)].get(name)
    guess = metrics.get("baseline", {}).get(name, {"value": None})["value"]
    if score is None or score["value"] is None or guess is None:
        return
    metric = METRICS[name]
    own, guessed = metric.shortfall(score["value"]), metric.shortfall(guess)
    low, high = score.get("low"), score.get("high")
    flagged = any(found["code"] == "no-better-than-baseline" for found in record["findings"])
    silenced = "no-better-than-baseline" in (record["config"].get("silence") or [])
    overlaps = low is not None and high is not None and low <= guess <= high
    guessing = "guessing the same for every row"
    if "backtest" in record:
        guessing = f"the baseline ({record['backtest']['baseline']})"
    if own >= guessed:
        lead = f"it is no better than {guessing}"
    elif flagged or (silenced and overlaps):
        lead = f"its lead over {guessing} could be chance"
    elif _is_judged_by_accuracy(record):
        return
    elif metric.higher_is_better:
        lead = f"it gets {share(1 - own / guessed)} of the way from {guessing} to being perfect"
    else:
        lead = f"its error is {share(1 - own / guessed)} smaller than that of {guessing}"
    yield f"By its main score, {lead}."


def _rows(record: Record, predictions: Predictions) -> Iterator[str]:
    rows, part = plural(len(predictions), "row"), headline_part(record)
    split = record["config"].get("split", {})
    source = PurePath(record["data"]["source"]).name
    unseen = "that the model had not learnt from"
    if "evaluates" in record:
        yield f"This was measured on {rows} of {source} {unseen}."
    elif not is_trained(record):
        yield (
            f"This was measured on the {rows} of {source}, whose predictions came from another "
            "tool. It holds for new rows only if that model had not learnt from these."
        )
    elif "backtest" in record:
        starts = plural(len(record["backtest"]["origins"]), "point")
        yield (
            f"This was measured on {plural(len(predictions), 'forecast')} from {starts} in the "
            "past, each made from only what was known then."
        )
    elif part == "train":
        yield (
            f"This was measured on the {rows} that the model learnt from, so it will probably do "
            "worse on new ones."
        )
    elif part == "oob":
        yield f"This was measured on {rows}, each predicted by the trees that had not seen it."
    else:
        if "folds" in record:
            unseen = "in turns, each by a model that had not learnt from it"
        if split.get("type") == "time":
            chosen = "They come later in time than the rows learnt from."
        elif split.get("group"):
            chosen = f"No {_named(split['group'])} among them was among the rows learnt from."
        else:
            chosen = "They were set aside at random."
        yield f"This was measured on {rows} {unseen}. {chosen}"
    if "weight" in predictions.about:
        yield "Each row counts by its weight."
    if "test" in record["metrics"]:
        name = metric_names(record)[0]
        own, last = (number(record["metrics"][one][name]["value"]) for one in (part, "test"))
        others = plural(record["rows"]["test"], "other row")
        yield f"Its main score is {own} there, and {last} in a last check on {others}."


def _change(record: Record) -> Iterator[str]:
    if change := record.get("change", {}).get(metric_names(record)[0]):
        yield _CHANGES[change["verdict"]]


def ranked_columns(record: Record, explained: Explanation | None) -> list[Importance]:
    """By `explain`, or else as `train` measured them."""
    return explained["importance"] if explained else record.get("importance", [])


def _reliance(record: Record, explained: Explanation | None) -> Iterator[str]:
    if explained and "pixel_map" in explained:
        return
    ranked = ranked_columns(record, explained)
    clear = [_named(one["column"]) for one in ranked if (one["low"] or 0) > 0]
    if clear:
        yield f"It relies most on {joined(clear[:_MOST_NAMED])}."


def _concerns(record: Record) -> str:
    concerns = []
    change = record.get("change", {}).get(metric_names(record)[0])
    if change and change["verdict"] == "worse":
        concerns.append("why it has got worse")
    if failed := sum(not gate["passed"] for gate in record["gates"]):
        concerns.append(f"it failed {plural(failed, 'requirement')}")
    for found in record["findings"]:
        concern = _CONCERNS.get(found["code"], found["code"].replace("-", " "))
        columns = [_named(name) for name in found["columns"][:_MOST_NAMED]]
        more = ["others"] * (len(found["columns"]) > _MOST_NAMED)
        concerns.append(f"{concern} ({joined(columns + more)})" if columns else concern)
    spots = record.get("weak_spots", [])
    if places := [f"where {_named(one['column'])} is {_named(one['level'])}" for one in spots]:
        concerns.append(f"it is weak {joined(places)}")
    if concerns:
        return f"To look into: {'; '.join(dict.fromkeys(concerns))}. The details are below."
    silenced = record["config"].get("silence") or []
    switched_off = f", with {len(silenced)} of them switched off" * bool(silenced)
    notes = " Do read the notes below." * bool(record["warnings"])
    return f"The automatic checks found nothing to look into{switched_off}.{notes}"
