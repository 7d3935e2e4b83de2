"""The commands that manage the runs folder: `list`, `promote` and `prune`."""

from typing import Annotated

import typer

from mlassess.cli import output
from mlassess.cli.options import SharedOptions, finite, takes
from mlassess.commands import list_runs as list_command
from mlassess.commands import promote as promote_command
from mlassess.commands import prune as prune_command
from mlassess.errors import UserError
from mlassess.reports.run_list import list_csv, list_report, promotion_report, pruning_report


@takes("runs_dir")
def list_runs(
    shared: SharedOptions,
    sort: Annotated[
        str | None, typer.Option(metavar="METRIC", help="Best first by this validation score.")
    ] = None,
    csv: Annotated[
        bool, typer.Option("--csv", help="Print CSV with every validation score.")
    ] = False,
) -> None:
    """List the saved runs, oldest first.

    \b
    Example:
      mlassess list --sort rmsle
    """
    shared.require_one_format(csv, "--csv")
    runs, unreadable, same_rows = list_command.list_runs(shared.runs, sort)
    output.warn(*unreadable)
    if csv:
        output.write(list_csv(runs))
    else:
        shared.show([run.fields for run in runs], list_report(runs, sort, same_rows))


@takes("runs_dir")
def promote(
    shared: SharedOptions,
    run: Annotated[str | None, typer.Argument(metavar="RUN", help="The run to promote.")] = None,
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Its new name.")] = None,
    undo: Annotated[
        str | None, typer.Option(metavar="NAME", help="Take back this name's last promotion.")
    ] = None,
    history: Annotated[
        str | None, typer.Option(metavar="NAME", help="Show what this name has meant.")
    ] = None,
) -> None:
    """Give a run a name that training never moves.

    \b
    Example:
      mlassess promote latest champion
      mlassess promote --undo champion
    """
    match run, name, undo, history:
        case str(), str(), None, None:
            state = promote_command.promote(run, name, shared.runs)
        case None, None, str(), None:
            state = promote_command.undo(undo, shared.runs)
        case None, None, None, str():
            state = promote_command.history(history, shared.runs)
        case _:
            raise UserError("promote takes one of: RUN NAME, --undo NAME, --history NAME.")
    shared.show(state, promotion_report(state))


@takes("runs_dir")
def prune(
    shared: SharedOptions,
    keep: Annotated[
        int, typer.Option(min=0, metavar="N", help="Keep the N newest runs of each name.")
    ] = 1,
    older_than: Annotated[
        float,
        typer.Option(min=0, callback=finite, metavar="DAYS", help="Keep younger runs too."),
    ] = 0,
    yes: Annotated[bool, typer.Option("--yes", help="Delete them. Otherwise only list.")] = False,
) -> None:
    """List the old runs that nothing needs, and with --yes delete them.

    \b
    Example:
      mlassess prune --keep 3 --older-than 30 --yes
    """
    pruning = prune_command.prune(shared.runs, keep, older_than, yes)
    output.warn(*pruning.unreadable)
    ids = [run.id for run in pruning.old]
    document = {"runs": ids, "deleted": yes, "bytes": pruning.size, "kept": pruning.kept}
    shared.show(document, pruning_report(pruning, yes))
