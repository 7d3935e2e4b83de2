from typing import Annotated

import typer

from mlassess.cli import options, output
from mlassess.commands import prune as command
from mlassess.reports.run_list import pruning_report
from mlassess.store.lookup import runs_folder


def prune(
    keep: Annotated[
        int, typer.Option(min=0, metavar="N", help="Keep the N newest runs of each name.")
    ] = 1,
    older_than: Annotated[
        float,
        typer.Option(min=0, callback=options.finite, metavar="DAYS", help="Keep younger runs too."),
    ] = 0,
    yes: Annotated[bool, typer.Option("--yes", help="Delete them. Otherwise only list.")] = False,
    as_json: options.Json = False,
    runs_dir: options.RunsDir = None,
    jobs: options.Jobs = None,
) -> None:
    """List the old runs that nothing needs, and with --yes delete them.

    \b
    Example:
      mlassess prune --keep 3 --older-than 30 --yes
    """
    pruning = command.prune(runs_folder(runs_dir), keep, older_than, yes)
    output.warn(pruning.unreadable)
    ids = [run.id for run in pruning.old]
    document = {"runs": ids, "deleted": yes, "bytes": pruning.size, "kept": pruning.kept}
    output.show(document, pruning_report(pruning, yes), as_json)
