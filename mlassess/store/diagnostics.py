"""diagnostics.json: what the page draws that the saved predictions cannot give."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NotRequired

from typing_extensions import TypedDict

from mlassess.store import files
from mlassess.store.documents import Amount, Count, are_dates, are_numbers
from mlassess.store.run import Checks, SavedRun, damaged, read_document, read_table

if TYPE_CHECKING:
    import pandas as pd

CALENDAR = ("0001-01-01", "9999-12-31T23:59:59")  # no date lies outside
TREE_LEVELS = 3  # of splits, which makes at most 15 nodes

Moment = str | Amount  # an ISO date or time, or a value of a numeric time column


class ImageShape(TypedDict):
    height: Count
    width: Count
    full_scale: Count


class FoldSpans(TypedDict):
    train: list[Moment]  # the first and the last
    validation: list[Moment]


class Timeline(TypedDict):
    column: str
    step: str | None  # the width of a bin, such as "month"; None for numbers
    edges: list[Moment]  # one more than the bins; a bin holds its lower edge
    rows: dict[str, list[Count]]  # in each bin, for train, unsampled, gap, validation and test
    spans: dict[str, list[Moment]]  # the first and the last moment of each of those parts
    folds: list[FoldSpans]


class Spread(TypedDict):
    """Rows in groups of rising spread: the members' standard deviation for one row.

    That is of the fitted value (a log, with a log target), or of the predicted class's probability.
    """

    rows: list[Count]
    spread: list[Amount]  # each group's mean
    error: list[Amount]  # its root mean square error as fitted, or its share of mistakes


class Ensemble(TypedDict):
    rows: Count  # the validation rows that all this was measured on
    metric: str
    sizes: list[Count]
    scores: list[Amount | None]  # of the first so many members together
    spread: Spread
    error_correlations: list[Amount]  # for each pair among the first few members


class DrawnNode(TypedDict):
    rule: str  # what leads here from the parent
    rows: Count
    value: Amount  # the mean as fitted, in the target's units; or the share of `label`
    label: NotRequired[str]  # the positive class, the one a boosted tree serves, or the commonest
    error: Amount
    leaf: bool  # a node without children that is no leaf splits further than is kept
    children: list["DrawnNode"]


class DrawnTree(TypedDict):
    kind: Literal["single", "member", "boosted"]
    error: Literal["rmse", "rmsle", "gini"]
    root: DrawnNode


class Diagnostics(TypedDict, total=False):
    image: ImageShape
    timeline: Timeline
    ensemble: Ensemble
    tree: DrawnTree


def read_diagnostics(run: SavedRun) -> Diagnostics:
    """Empty for a run made by `score`."""
    if files.DIAGNOSTICS not in run.record["files"]:
        return {}
    return read_document(run, files.DIAGNOSTICS, Diagnostics, lambda found: _checks(found, run))


def read_images(run: SavedRun, image: ImageShape | None) -> "pd.DataFrame":
    """The images that the run keeps, which must have the shape given in its diagnostics."""
    pixels = read_table(run, files.ROWS)
    if image is None or pixels.shape[1] != image["height"] * image["width"]:
        raise damaged(run, files.DIAGNOSTICS, f"image does not fit {files.ROWS}")
    return pixels


def nodes(node: DrawnNode, depth: int = 0) -> Iterator[tuple[DrawnNode, int]]:
    yield node, depth
    for child in node["children"]:
        yield from nodes(child, depth + 1)


def _checks(found: Diagnostics, run: SavedRun) -> Checks:
    if image := found.get("image"):
        yield "image", min(image["height"], image["width"], image["full_scale"]) > 0
    if timeline := found.get("timeline"):
        yield from _timeline_checks(timeline)
    if ensemble := found.get("ensemble"):
        yield "ensemble.metric", ensemble["metric"] in run.metrics.get("validation", {})
        yield from _ensemble_checks(ensemble)
    if tree := found.get("tree"):
        yield "tree", all(depth <= 2 * TREE_LEVELS for _, depth in nodes(tree["root"]))


def _timeline_checks(timeline: Timeline) -> Checks:
    edges, rows = timeline["edges"], timeline["rows"]
    spans = [*timeline["spans"].values()]
    spans += [span for fold in timeline["folds"] for span in (fold["train"], fold["validation"])]
    are_moments = are_dates if timeline["step"] else are_numbers
    yield "timeline.edges", len(edges) > 1 and are_moments(edges)
    yield "timeline.rows", {len(counts) for counts in rows.values()} == {len(edges) - 1}
    yield "timeline.spans", "train" in rows and rows.keys() == timeline["spans"].keys()
    yield "a span of time", all(len(span) == 2 and are_moments(span) for span in spans)


def _ensemble_checks(ensemble: Ensemble) -> Checks:
    spread = ensemble["spread"]
    yield "ensemble.rows", min([ensemble["rows"], *spread["rows"]]) > 0
    yield "ensemble.scores", len(ensemble["scores"]) == len(ensemble["sizes"]) > 0
    yield "ensemble.spread", len(spread["rows"]) == len(spread["spread"]) == len(spread["error"])
    yield "a correlation", all(abs(pair) <= 1 for pair in ensemble["error_correlations"])
