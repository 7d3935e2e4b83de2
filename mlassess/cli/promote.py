from typing import Annotated

import typer

from mlassess.cli import options, output
from mlassess.commands import promote as command
from mlassess.errors import UserError
from mlassess.reports.run_list import promotion_report
from mlassess.store.lookup import runs_folder


def promote(
    run: Annotated[str | None, typer.Argument(metavar="RUN", help="The run to promote.")] = None,
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Its new name.")] = None,
    undo: Annotated[
        str | None, typer.Option(metavar="NAME", help="Take back this name's last promotion.")
    ] = None,
    history: Annotated[
        str | None, typer.Option(metavar="NAME", help="Show what this name has meant.")
    ] = None,
    as_json: options.Json = False,
    runs_dir: options.RunsDir = None,
    jobs: options.Jobs = None,
) -> None:
    """Give a run a name that training never moves.

    \b
    Example:
      mlassess promote latest champion
      mlassess promote --undo champion
    """
    home = runs_folder(runs_dir)
    match run, name, undo, history:
        case str(), str(), None, None:
            state = command.promote(run, name, home)
        case None, None, str(), None:
            state = command.undo(undo, home)
        case None, None, None, str():
            state = command.history(history, home)
        case _:
            raise UserError("promote takes one of: RUN NAME, --undo NAME, --history NAME.")
    output.show(state, promotion_report(state), as_json)
