"""Another tool's class predictions: which classes there are, and which column belongs to which."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlassess import limits
from mlassess.array_types import Codes, Floats
from mlassess.assessment.predictions import Predictions, decide
from mlassess.commands.score_columns import PredictionsFile
from mlassess.datasets.target import against_rest, find_class
from mlassess.errors import UserError, listing, quote
from mlassess.reading.labels import TRUTH, TRUTH_PAIRS, case_warning, label_key, same_label

_PREFIX = "probability_"
_ROUNDING = 0.005  # of each probability, if it was written with two decimals
_POSITIVE_OF = dict(TRUTH_PAIRS) | {"-1": "1"}
_NEGATIONS = ("not", "non", "neg", "negative")
# What the name of a column of probabilities may hold besides its class.
_FILLER = re.compile(
    r"(?:[\W_]|probabilit(?:y|ies)|probas?|probs?|predict(?:ed|ions?)?|preds?|scores?|logits?"
    r"|class|label|hat|of|is|p|y)*"
)


def class_predictions(file: PredictionsFile) -> Predictions:
    """The truth and the predictions as codes into one list of classes."""
    columns, prediction = file.outputs, file.named.prediction
    given = file.columns[prediction].array if prediction else pd.Categorical([])
    # If the truth is one-hot, the names of its columns stand for the classes.
    labels = file.truth if len(file.truth) > 1 else list(file.columns[file.truth[0]].cat.categories)
    positive = file.named.positive and _as_spelled(file.named.positive, labels)
    owners = [_as_spelled(owner, labels) for owner in _owners(columns, labels, positive)]
    mentioned = [*given.categories, *owners]
    true = _truth(file, mentioned)
    if prediction:
        _check_labels(file, prediction, list(true.categories))
    if len(owners) > 1:
        problem = f"has no column among those of {listing(owners)}. Name them {_PREFIX}<class>"
        file.refuse(file.truth[0], _codes(true, owners) < 0, problem)
    if len(owners) == 1 and len(true.categories) > 1:
        find_class(owners[0], list(true.categories), columns[0])
    classes = _at_least_two(_in_order([*true.categories, *mentioned]), positive)
    if len(classes) > limits.CLASSES:
        raise UserError(
            f"{file.path}: {len(classes):,} classes, past the limit of {limits.CLASSES:,}. "
            "If these are amounts, give --task regression."
        )

    file.warnings += case_warning(file.truth[0], classes)
    outputs = None
    if len(columns) == 1:
        owner = owners[0] if owners else _usual_positive(file, classes)
        positive = positive or owner
        outputs = _from_one_column(_probabilities(file), classes, owner, positive)
    elif columns:
        outputs = np.zeros((len(true), len(classes)))
        outputs[:, _codes(pd.Categorical(owners), classes)] = _probabilities(file)
    truth, predicted = _codes(true, classes), _codes(given, classes)
    scored = Predictions(file.about(), truth, predicted, classes, outputs)
    if positive is not None:
        scored = _against_rest(scored, find_class(positive, classes, "--positive"))
    if prediction is None and scored.probabilities is not None:
        return replace(scored, predicted=decide(scored.probabilities))
    return scored


def _check_labels(file: PredictionsFile, prediction: str, true: list[str]) -> None:
    """Refuses predictions that are written so that they could never be right."""
    column, known = file.columns[prediction], set(map(label_key, true))
    foreign = [label for label in column.cat.categories if label_key(label) not in known]
    fractions = [label for label in foreign if re.fullmatch(r"-?\d*\.\d+", label_key(label))]
    problem = "is no class. For probabilities give --probability; for amounts, --task regression"
    file.refuse(prediction, column.isin(fractions), problem)
    if len(foreign) == len(column.cat.categories) and len(foreign) + len(true) > 2:
        raise UserError(
            f"{file.path}, column {quote(prediction)}: no prediction ({listing(foreign)}) is "
            f"among the true labels ({listing(true)}). Write both the same way."
        )


def _as_spelled(label: str, labels: list[str]) -> str:
    """`yes` as the truth writes it, which may be `Yes`."""
    alike = [other for other in labels if same_label(label, other)]
    return alike[0] if len(alike) == 1 else label


def _owners(columns: list[str], labels: list[str], positive: str | None) -> list[str]:
    """The class of each column of probabilities or logits; none for one that does not say."""
    if all(name.lower().startswith(_PREFIX) for name in columns):
        return [name[len(_PREFIX) :] for name in columns]
    named = [_class_named(name, labels) for name in columns]
    if len(columns) == 1:
        owner = named[0] or positive
        return [] if owner is None else [owner]
    if sorted(filter(None, named)) == sorted(labels):
        # A column of a class that no row has keeps its own name.
        return [owner or name for owner, name in zip(named, columns, strict=True)]
    return [str(code) for code in range(len(columns))]


def _class_named(column: str, labels: list[str]) -> str | None:
    """The label in a name such as p_churned, P(churned) or prob1. `pred` does not name "red"."""
    name = _plain(column)
    if _FILLER.fullmatch(name):
        return None
    for label in sorted(labels, key=len, reverse=True):
        before, found, after = name.rpartition(_plain(label))
        if found and _FILLER.fullmatch(before) and _FILLER.fullmatch(after):
            return label
    return None


def _plain(name: str) -> str:
    return re.sub(r"[\s_]+", "_", name.casefold())


def _truth(file: PredictionsFile, mentioned: list[str]) -> pd.Categorical:
    names = file.truth
    if len(names) == 1:
        return file.columns[names[0]].array
    hot = np.column_stack([_as_bits(file.columns[name].array) for name in names])
    wrong = ~np.isin(hot, (0, 1)).all(axis=1) | (hot.sum(axis=1) != 1)
    problem = f"starts a row that is not one-hot. Put one 1 among 0s in {listing(names)}"
    file.refuse(names[0], wrong, problem)
    by_name = mentioned and set(mentioned) <= set(names)
    labels = names if by_name else [str(code) for code in range(len(names))]
    return pd.Categorical.from_codes(hot.argmax(axis=1), labels)


def _as_bits(labels: pd.Categorical) -> Codes:
    """0 or 1, also for False or True; -1 for anything else."""
    bits = np.array([int(TRUTH.get(label_key(label).lower(), -1)) for label in labels.categories])
    return np.asarray(bits[labels.codes])


def _probabilities(file: PredictionsFile) -> Floats:
    from scipy.special import expit, softmax

    names = file.outputs
    outputs: Floats = file.columns[names].to_numpy()
    if file.named.logits:
        if outputs.min() >= 0 and outputs.max() <= 1:
            file.warnings.append(
                "Every logit lies between 0 and 1. If they are probabilities, give --probability."
            )
        return np.asarray(expit(outputs) if len(names) == 1 else softmax(outputs, axis=1))
    for name, column in zip(names, outputs.T, strict=True):
        problem = "is not between 0 and 1. For logits, use --logits"
        file.refuse(name, (column < 0) | (column > 1), problem)
    if len(names) == 1:
        return outputs
    totals = outputs.sum(axis=1, keepdims=True)
    wrong = np.abs(totals - 1) > min(0.05, _ROUNDING * len(names) + 1e-9)
    problem = "starts probabilities that do not add up to 1. Give a column for every class"
    file.refuse(names[0], wrong, problem)
    # Rounded sums must not flatter, but dividing by 1 +- 1e-16 would only break ties.
    return np.asarray(outputs / np.where(np.abs(totals - 1) < 1e-12, 1, totals))


def _usual_positive(file: PredictionsFile, classes: list[str]) -> str:
    """The yes of a yes and a no, unless the column's name leaves room for the other."""
    column = file.outputs[0]
    if len(classes) > 2:
        raise UserError(
            f"{file.path}: one column of probabilities, but the classes are {listing(classes)}. "
            "Name its class with --positive, or give a column for each."
        )
    negative, positive = (label_key(label).lower() for label in classes)
    words = set(re.findall(r"[a-z]+|\d+", column.lower()))
    if _POSITIVE_OF.get(negative) != positive or words & {negative, *_NEGATIONS}:
        raise UserError(
            f"{file.path}, column {quote(column)} could be the probability of "
            f"{quote(classes[0])} or of {quote(classes[1])}. Say which with --positive."
        )
    return classes[1]


def _from_one_column(column: Floats, classes: list[str], owner: str, positive: str) -> Floats:
    code = find_class(owner, classes, "--positive")
    if len(classes) > 2 and find_class(positive, classes, "--positive") != code:
        raise UserError(f"--positive: there is no column for {quote(positive)}. Give its own.")
    return np.where(np.arange(len(classes)) == code, column, (1 - column) / (len(classes) - 1))


def _against_rest(scored: Predictions, code: int) -> Predictions:
    truth, predicted = (
        (codes == code).astype(np.int32) for codes in (scored.truth, scored.predicted)
    )
    outputs = scored.probabilities
    if outputs is not None:
        outputs = np.column_stack([1 - outputs[:, code], outputs[:, code]])
    return Predictions(scored.about, truth, predicted, against_rest(scored.classes, code), outputs)


def _in_order(labels: list[str]) -> list[str]:
    """Each label once, in its first spelling: by value if all are numbers, else as text."""
    spelled = {label_key(label): label for label in reversed(labels)}
    try:
        return [spelled[key] for key in sorted(spelled, key=float)]
    except ValueError:
        return sorted(spelled.values())


def _at_least_two(classes: list[str], positive: str | None) -> list[str]:
    """A file may show only one of its two classes."""
    if len(classes) > 1:
        return classes
    [only] = classes
    if positive is not None and label_key(positive) != label_key(only):
        return [only, positive]
    key = label_key(only).lower()
    if key in _POSITIVE_OF:
        return [only, _POSITIVE_OF[key]]
    return [next((no for no, yes in _POSITIVE_OF.items() if yes == key), f"not {only}"), only]


def _codes(labels: pd.Categorical, classes: list[str]) -> NDArray[np.int32]:
    """Each label's place among `classes`, however it is spelled; -1 if it has none."""
    code_of = {label_key(label): code for code, label in enumerate(classes)}
    codes = np.array([code_of.get(label_key(label), -1) for label in labels.categories], np.int32)
    return np.asarray(codes[labels.codes])
