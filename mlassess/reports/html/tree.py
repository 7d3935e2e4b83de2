"""A tree, drawn: as boxes that the page lays out for any width, and as a figure for --plots."""

import textwrap
from dataclasses import dataclass
from itertools import count

from matplotlib.colors import LinearSegmentedColormap, LogNorm, Normalize, to_hex

from mlassess.reports.explanation import node_value
from mlassess.reports.html.drawing import GREY, Chart, blank, short
from mlassess.reports.text import number, plural, printable
from mlassess.store.diagnostics import DrawnNode, DrawnTree, nodes

_SHADES = LinearSegmentedColormap.from_list("shades", ["#fbfdfe", "#74bdea"])  # under dark text


@dataclass(frozen=True)
class TreeBox:
    rule: str
    value: str
    detail: str
    colour: str
    children: list["TreeBox"]


def branches(tree: DrawnTree) -> TreeBox:
    values = [node["value"] for node, _ in nodes(tree["root"])]
    in_logs = tree["error"] == "rmsle" and min(values) > 0
    scale = (LogNorm if in_logs else Normalize)(min(values), max(values))

    def branch(node: DrawnNode) -> TreeBox:
        detail = f"{plural(node['rows'], 'row')} · {tree['error']} {number(node['error'])}"
        return TreeBox(
            node["rule"],
            short(node_value(node), 32),
            detail + " · leaf" * node["leaf"],
            to_hex(_SHADES(float(scale(node["value"])))),
            [branch(child) for child in node["children"]],
        )

    return branch(tree["root"])


def tree_chart(root: TreeBox) -> Chart:
    figure, lines = blank(8, width=11), count()
    axes = figure.subplots()

    def draw(branch: TreeBox, depth: int) -> float:
        """Returns the height of its box."""
        ends = [draw(child, depth + 1) for child in branch.children]
        y = sum(ends) / len(ends) if ends else next(lines)
        for end in ends:
            axes.plot([depth, depth + 0.5, depth + 0.5, depth + 1], [y, y, end, end], color=GREY)
        rule = textwrap.fill(printable(branch.rule), 32, max_lines=3, placeholder="…")
        box = {"boxstyle": "round,pad=0.4", "facecolor": branch.colour, "edgecolor": GREY}
        text = f"{rule}\n{branch.value}\n{branch.detail}"
        axes.text(depth, y, text, ha="center", va="center", fontsize=9, bbox=box)
        return y

    draw(root, 0)
    axes.set(xlim=(-0.5, 3.5), ylim=(next(lines) - 0.5, -0.5))
    axes.set_axis_off()
    return Chart("tree", "The first levels of a tree", "", figure)
