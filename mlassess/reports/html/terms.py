"""The words of the field, each explained on a page where it first appears."""

import re
from collections.abc import Iterable

from mlassess.metrics import METRICS

_MEANINGS = {
    "validation rows": (
        "Rows that were kept from the model while it learnt, so that they can test it fairly."
    ),
    "validated": "The score when the model was made, on rows kept from it then.",
    "train": "The rows that the model learnt from. A score on them is too optimistic.",
    "sealed test rows": (
        "Rows put aside for one last check, so that no choice of model is tuned to them."
    ),
    "out-of-bag": "Each training row, predicted by only those trees that did not learn from it.",
    "95% interval": "The range in which the score probably lies for other rows of the same kind.",
    "baseline": "What one gets with no model, by one guess for all rows, or by a plain rule.",
    "gates": "Rules that the model was required to meet.",
    "findings": "What the automatic checks noticed in the data or the model.",
    "target": "The column that is predicted.",
    "regression": "Predicting a number.",
    "classification": "Predicting which of several classes a row is in.",
    "look": "One use of the sealed rows. Each makes their score less of a test.",
    "leakage": "A column holds the answer, which it will not for new rows.",
    "overfitting": "Learning the quirks of the rows seen, rather than the rule.",
    "feature": "A column that the model may use.",
    "fold": "One of several rounds, in each of which other rows are kept back to test the model.",
    "bootstrap": "Scoring many redraws of the rows, to see how much of a score is sampling error.",
    "seed noise": "How much the score moves when only the random choices made in training change.",
    "jackknife": "Leaving out each part in turn, to see how far the result moves.",
    "sd": "Standard deviation: how far values typically lie from their average.",
    "standard error": "How far a score typically moves by chance alone.",
    "median": "The middle value: half lie above it and half below.",
    "residual": "A prediction minus the true value.",
    "log scale": "Equal steps are equal ratios: from 1 to 10 is as far as from 10 to 100.",
    "positive class": "The answer that is looked for.",
    "threshold": "A row is put in the positive class if its probability is at least this.",
    "confusion matrix": "For each true class, how many rows were given each answer.",
    "called positive": "The share of all rows that the model puts in the positive class.",
    "support": "The number of rows that truly are in the class.",
    "macro avg": "The average over the classes, each counting the same.",
    "weighted avg": "The average in which a larger class counts for more.",
    "ROC curve": (
        "Cases found against false alarms, at every threshold. Nearer the top left is better."
    ),
    "false positive rate": "Of the rows outside a class, the share wrongly put in it.",
    "false positive": "A false alarm: a row wrongly called positive.",
    "false negative": "A missed case: a positive row that was not found.",
    "stratified": "Each part has the same mix of classes.",
    "lift": "How many times as many positives are found as by picking rows at random.",
    "coefficient": "How far a linear model's output moves with one column.",
    "calibration": (
        "Whether probabilities can be taken at their word: of rows given 30%, 30% come true."
    ),
    "prediction interval": "A range around one row's prediction, meant to hold its true value.",
    "coverage": "The share of rows whose true value did lie in their range.",
    "expected cost": (
        "The average cost of a row, at the prices set for a false alarm and a missed case."
    ),
    "drift": "A column's values are no longer like those in training.",
    "backtest": "Forecasts made from points in the past, and set against what then happened.",
    "origin": "The point in time from which a forecast is made.",
    "inner score": "Measured on rows kept back from among the training rows.",
    "blend": "A weighted average of several models, its members.",
    "forest": (
        "Many decision trees, grown on different draws of the rows, whose answers are averaged."
    ),
    "boosting": "A series of small decision trees, each correcting those before it.",
    "correlation": "How closely two things move together: 1 is in step, and 0 is unrelated.",
    "leaf": "A box of the tree that is not divided further.",
    "gini": "How mixed the classes in a box are: 0 is one class alone.",
    "permutation importance": (
        "How much worse the model gets when a column is shuffled. It shows what the model leans "
        "on, not what causes what."
    ),
    "partial dependence": (
        "How the average prediction follows one column, with the others left as they are."
    ),
    "BASE and NEW": "The model in use or of reference, and its challenger.",
    "margin": "A difference small enough not to matter.",
    "paired rows": "Both models are scored on the very same rows.",
    "trial": "One model, trained with one choice of settings.",
    "tied": "So near the best that the difference may be chance.",
    "checksum": "A fingerprint of the data, which changes if any value in it does.",
}
# A term is found by its name or the plural of that, unless it has a pattern here.
_PATTERNS = {
    "validation rows": r"validation",
    "train": r"train(?! again| it| with)",
    "regression": r"(?<!logistic )regression",
    "sealed test rows": r"sealed",
    "95% interval": r"95%(?= interval|:)",
    "gates": r"gates?",
    "findings": r"findings?",
    "look": r"\d looks?",
    "bootstrap": r"bootstrap|resampl\w+",
    "log scale": r"log scale|in logs?",
    "false positive": r"false positives?(?! rate)",
    "calibration": r"calibrat(?:ion|ed)",
    "drift": r"drift(?:ed|s)?",
    "inner score": r"inner",
    "forest": r"(?:random_|scratch_)?forest|extra_trees",
    "boosting": r"(?:gradient_)?boosting",
    "BASE and NEW": r"(?-i:BASE|NEW)",
    "paired rows": r"paired",
    "tied": r"tie[ds]?",
}


def _terms() -> Iterable[tuple[str, str, str]]:
    """Each term, the pattern that finds it, and what it means."""
    for name, metric in METRICS.items():
        meaning = f"{metric.meaning} {metric.direction.capitalize()} is better."
        yield name, name.replace("_", "[_ ]") + "(?:-score)?", meaning
    for term, meaning in _MEANINGS.items():
        yield term, _PATTERNS.get(term, f"{term}s?"), meaning


class Glossary:
    """The terms that one page has not explained yet."""

    def __init__(self) -> None:
        self._left = {
            term: (re.compile(rf"(?<![\w.])(?:{pattern})(?!\w)", re.IGNORECASE), meaning)
            for term, pattern, meaning in _terms()
        }

    def new_in(self, text: str) -> list[tuple[str, str]]:
        """Each term that first appears in `text`, in its order there, with its meaning."""
        found = [
            (match.start(), term)
            for term, (pattern, _) in self._left.items()
            if (match := pattern.search(text))
        ]
        return [(term, self._left.pop(term)[1]) for _, term in sorted(found)]
