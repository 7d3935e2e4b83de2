"""diagnostics.json: what the page draws that the saved predictions cannot give.

Saved runs hold these fields, so none may be removed or change its meaning.
"""

from typing import Literal, NotRequired, TypedDict

from mlassess.store import files
from mlassess.store.run import Run, has_file, read_json

Moment = str | float  # an ISO date or time, or a value of a numeric time column


class ImageShape(TypedDict):
    height: int
    width: int
    full_scale: int


class FoldSpans(TypedDict):
    train: list[Moment]  # the first and the last
    validation: list[Moment]


class Timeline(TypedDict):
    column: str
    step: str | None  # the width of a bin, such as "month"; None for numbers
    edges: list[Moment]
    rows: dict[str, list[int]]  # in each bin, for train, unsampled, gap, validation and test
    folds: list[FoldSpans]


class Spread(TypedDict):
    """Rows in groups of rising spread: the members' standard deviation for one row.

    That is of the fitted value (a log, with a log target), or of the predicted class's probability.
    """

    rows: list[int]
    spread: list[float]  # each group's mean
    error: list[float]  # its root mean square error as fitted, or its share of mistakes


class Ensemble(TypedDict):
    rows: int  # the validation rows that all this was measured on
    metric: str
    sizes: list[int]
    scores: list[float | None]  # of the first so many members together
    spread: Spread
    error_correlations: list[float]  # for each pair among the first few members


class Node(TypedDict):
    rule: str  # what leads here from the parent
    rows: int
    value: float  # the mean as fitted, in the target's units; or the share of `label`
    label: NotRequired[str]  # the positive class of two, or else the commonest
    error: float
    leaf: bool  # a node without children that is no leaf splits further than is kept
    children: list["Node"]


class Tree(TypedDict):
    kind: Literal["single", "member", "boosted"]
    error: Literal["rmse", "rmsle", "gini"]
    root: Node


class Diagnostics(TypedDict, total=False):
    image: ImageShape
    timeline: Timeline
    ensemble: Ensemble
    tree: Tree


def read_diagnostics(run: Run) -> Diagnostics:
    """Empty for a run made by `score`."""
    return read_json(run, files.DIAGNOSTICS) if has_file(run, files.DIAGNOSTICS) else {}
