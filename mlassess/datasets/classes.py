"""One class against the rest."""

from mlassess.errors import UserError, quote, suggest
from mlassess.reading.labels import same_label


def find_class(label: str, classes: list[str], key: str) -> int:
    if label in classes:
        return classes.index(label)
    matches = [code for code, other in enumerate(classes) if same_label(label, other)]
    if len(matches) != 1:
        raise UserError(f"{key}: no row has the label {quote(label)}. {suggest(label, classes)}")
    return matches[0]


def against_rest(classes: list[str], positive: int) -> list[str]:
    label = classes[positive]
    return [classes[1 - positive] if len(classes) == 2 else f"not {label}", label]
