"""explanation.json: what `explain` found."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from mlassess.metrics import METRICS
from mlassess.record import Importance
from mlassess.store import files
from mlassess.store.documents import LARGEST, Amount, Count, are_dates, are_numbers
from mlassess.store.run import Checks, SavedRun, has_file, read_document

MOST_LEVELS = 10  # of a category, in its partial dependence


class Curve(TypedDict):
    label: str  # the target, or a class
    values: list[Amount]


class Dependence(TypedDict):
    column: str
    kind: Literal["number", "date", "category"]
    rows: Count  # that each mean is taken over
    grid: list[Amount | str | None]  # None is a category that is missing, or new since training
    curves: list[Curve]


class PixelMap(TypedDict):
    patch: Count  # the side of the squares of pixels that were shuffled together
    values: list[list[Amount]]  # each square's importance, from the top left


class Explanation(TypedDict):
    id: str
    metric: str
    value: Amount  # the metric on these rows, with nothing shuffled
    output: Literal["prediction", "probability", "score"]  # what partial dependence averages
    rows: Count
    shuffles: Count
    method: str
    importance: list[Importance]
    partial_dependence: list[Dependence]
    pixel_map: NotRequired[PixelMap]
    notes: list[str]


def read_explanation(run: SavedRun) -> Explanation | None:
    """None before `explain`, or if its file has been removed."""
    if not has_file(run, files.EXPLANATION):
        return None
    return read_document(run, files.EXPLANATION, Explanation, _checks)


def _checks(result: Explanation) -> Checks:
    yield "metric", result["metric"] in METRICS
    yield "importance", bool(result["importance"])
    for one in result["importance"]:
        yield "importance", all(abs(one[end] or 0) <= LARGEST for end in ("value", "low", "high"))
    if pixels := result.get("pixel_map"):
        widths = set(map(len, pixels["values"]))
        yield "pixel_map", pixels["patch"] > 0 and len(widths) == 1 and 0 not in widths
    for dependence in result["partial_dependence"]:
        grid, lengths = dependence["grid"], {len(one["values"]) for one in dependence["curves"]}
        yield "a curve", len(grid) > 1 and lengths == {len(grid)}
        if dependence["kind"] != "category":
            yield "a grid", (are_dates if dependence["kind"] == "date" else are_numbers)(grid)
