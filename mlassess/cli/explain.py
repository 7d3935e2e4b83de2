from typing import Annotated

import typer

from mlassess.cli import options, output
from mlassess.errors import UserError
from mlassess.reports.explanation import explanation_report, tree_report
from mlassess.store.diagnostics import read_diagnostics
from mlassess.store.lookup import find_finished, runs_folder
from mlassess.store.run import SavedRun


def explain(
    run: options.RunName,
    tree: Annotated[
        bool, typer.Option("--tree", help="Print the first levels of the first tree instead.")
    ] = False,
    data: options.Data = None,
    as_json: options.Json = False,
    trust: options.Trust = None,
    runs_dir: options.RunsDir = None,
    jobs: options.Jobs = None,
) -> None:
    """Show which columns the model relies on, and how its predictions follow them.

    \b
    Example:
      mlassess explain latest
    """
    found, note = find_finished(run, runs_folder(runs_dir))
    output.warn(filter(None, [note]))
    if tree:
        _show_tree(found, as_json)
        return

    from mlassess.commands import explain as command

    with options.runtime_for(runs_dir, jobs) as runtime:
        result = command.explain(found, data, runtime)
    output.show(result, explanation_report(result), as_json)


def _show_tree(run: SavedRun, as_json: bool) -> None:
    tree = read_diagnostics(run).get("tree")
    if tree is None:
        raise UserError(
            f"--tree: run {run.id} ({run.record['model']}) has no tree to show. Name the run "
            "of a tree, a forest or gradient boosting, or leave the flag out."
        )
    blocks = tree_report(tree, run.record["data"]["target"])
    output.show({"id": run.id, "tree": tree}, blocks, as_json)
