"""`random-split-on-time`: dated rows that are held out at random."""

from mlassess.advice import finding
from mlassess.errors import listing
from mlassess.record import Finding


def random_split_on_time(time: list[str]) -> Finding:
    """`time` is the column that dates the rows, or its parts."""
    message = (
        f"The rows are dated ({listing(time)}) but held out at random, so the model is scored "
        "on days that it has already seen."
    )
    column = time[0] if len(time) == 1 else f"[{', '.join(time)}]"
    advice = (
        f"If the model will predict later rows, use split.type: time and split.column: {column}."
    )
    return finding("random-split-on-time", message, time, advice=advice)
