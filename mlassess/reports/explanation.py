"""The reports of `explain`."""

import textwrap
from collections.abc import Iterator

from mlassess.reports.blocks import Block, Heading, Paragraph, TextTable, notes
from mlassess.reports.text import interval, number, printable, share
from mlassess.store.diagnostics import DrawnNode, DrawnTree
from mlassess.store.explanation import Dependence, Explanation, PixelMap

MOST_COLUMNS = 20
_MOST_PATCHES, _MOST_POINTS, _RULE_WIDTH = 10, 7, 46
_SHADES = " .:-=+*#"
_TREE_KINDS = {
    "single": "The model's tree",
    "member": "The first of the model's trees",
    "boosted": "The first boosted tree, which moves a prediction part of the way to these values",
}


def explanation_report(result: Explanation) -> Iterator[Block]:
    pixels = result.get("pixel_map")
    yield Heading(f"What run {result['id']} relies on")
    yield importance_table(result, _MOST_PATCHES if pixels else MOST_COLUMNS)
    yield Paragraph(importance_method(result), "faint")
    if pixels:
        yield Heading("Pixel map (denser marks matter more)")
        yield _pixel_map(pixels)
    for dependence in result["partial_dependence"]:
        yield Heading(f"Mean {result['output']} if every row had this {dependence['column']}")
        yield _dependence_table(dependence)
    yield from notes(result["notes"])


def importance_table(result: Explanation, most: int) -> TextTable:
    shown = result["importance"][:most]
    top = shown[0]["value"] or 0
    rows = [
        [one["column"], number(one["value"], like=top), interval(one, like=top)] for one in shown
    ]
    if (hidden := len(result["importance"]) - most) > 0:
        rows.append([f"({hidden:,} more in --json)", "", ""])
    first = "pixels" if "pixel_map" in result else "column"
    return TextTable([first, f"{result['metric']} worsens by", "95% interval"], rows, stressed=1)


def importance_method(result: Explanation) -> str:
    patch = result["pixel_map"]["patch"] if "pixel_map" in result else 0
    what = {0: "column", 1: "pixel"}.get(patch, f"square of {patch} by {patch} pixels")
    times = "once" if result["shuffles"] == 1 else f"{result['shuffles']} times"
    return (
        f"Each {what} was shuffled {times} among "
        f"{result['rows']:,} validation rows, where {result['metric']} is "
        f"{number(result['value'])}. Intervals: {result['method']}. "
        f"{'Pixels' if patch else 'Columns'} that carry the same information share the credit."
    )


def _pixel_map(pixels: PixelMap) -> TextTable:
    top = max(0.0, *map(max, pixels["values"])) or 1.0

    def shade(value: float) -> str:
        return 2 * _SHADES[round(max(value, 0) / top * (len(_SHADES) - 1))]

    lines = [f"|{''.join(map(shade, row))}|" for row in pixels["values"]]
    edge = f"+{'-' * (len(lines[0]) - 2)}+"
    return TextTable([edge], [[line] for line in (*lines, edge)])


def grid_label(value: float | str | None) -> str:
    if value is None:
        return "(missing or new)"
    return value if isinstance(value, str) else f"{value:.12g}"


def _dependence_table(dependence: Dependence) -> TextTable:
    grid, curves = dependence["grid"], dependence["curves"]
    points = list(range(len(grid)))
    if dependence["kind"] != "category" and len(grid) > _MOST_POINTS:
        points = [round(at * points[-1] / (_MOST_POINTS - 1)) for at in range(_MOST_POINTS)]
    rows = [[grid_label(grid[at]), *(number(one["values"][at]) for one in curves)] for at in points]
    return TextTable([dependence["column"], *(one["label"] for one in curves)], rows)


def tree_report(tree: DrawnTree, target: str) -> Iterator[Block]:
    yield Heading("The first levels of a tree")
    value = "class" if "label" in tree["root"] else target
    yield TextTable(["rule", "rows", value, tree["error"]], list(_tree_lines(tree["root"])))
    yield Paragraph(tree_method(tree, target), "faint")


def _tree_lines(node: DrawnNode, twig: str = "", stem: str = "") -> Iterator[list[str]]:
    """`twig` starts the node's own line, and `stem` every line under it."""
    cells = [f"{node['rows']:,}", node_value(node), number(node["error"])]
    first, *rest = textwrap.wrap(
        printable(node["rule"]) + " (leaf)" * node["leaf"],
        _RULE_WIDTH,
        initial_indent=twig,
        subsequent_indent=stem + ("|  " if node["children"] else "   "),
    ) or [twig]
    yield [first, *cells]
    yield from ([line, "", "", ""] for line in rest)
    for child in node["children"]:
        last = child is node["children"][-1]
        yield from _tree_lines(child, stem + "+- ", stem + ("   " if last else "|  "))


def node_value(node: DrawnNode) -> str:
    return f"{node['label']} ({share(node['value'])})" if "label" in node else number(node["value"])


def tree_method(tree: DrawnTree, target: str) -> str:
    value = {
        "gini": "a class with its share of them, and their Gini impurity",
        "rmse": f"their mean {target}, and the rmse of predicting that",
        "rmsle": f"their mean {target} (taken in logs), and the rmsle of predicting that",
    }[tree["error"]]
    return (
        f"{_TREE_KINDS[tree['kind']]}. Each node gives the tree's training rows that reach it "
        f"(each counted once), {value}."
    )
