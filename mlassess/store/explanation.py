"""explanation.json: what `explain` found. Fields may be added, but none may change its meaning."""

from typing import Literal, NotRequired, TypedDict

from mlassess.store import files
from mlassess.store.run import Run, has_file, read_json


class Importance(TypedDict):
    """How much worse the metric gets when the column is shuffled; negative if it gets better."""

    column: str
    value: float | None
    low: float | None
    high: float | None


class Curve(TypedDict):
    label: str  # the target, or a class
    values: list[float]


class Dependence(TypedDict):
    column: str
    kind: Literal["number", "date", "category"]
    grid: list[float | str | None]  # None stands for a missing category
    curves: list[Curve]


class PixelMap(TypedDict):
    patch: int  # the side of the squares of pixels that were shuffled together
    values: list[list[float]]  # each square's importance, from the top left


class Explanation(TypedDict):
    id: str
    metric: str
    value: float  # the metric on these rows, with nothing shuffled
    output: Literal["prediction", "probability", "score"]  # what partial dependence averages
    rows: int
    shuffles: int
    method: str
    importance: list[Importance]
    partial_dependence: list[Dependence]
    pixel_map: NotRequired[PixelMap]
    notes: list[str]


def read_explanation(run: Run) -> Explanation | None:
    return read_json(run, files.EXPLANATION) if has_file(run, files.EXPLANATION) else None
