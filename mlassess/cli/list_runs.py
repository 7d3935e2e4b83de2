from typing import Annotated

import typer

from mlassess.cli import options, output
from mlassess.commands import list_runs as command
from mlassess.reports import run_list
from mlassess.store.lookup import runs_folder


def list_runs(
    sort: Annotated[
        str | None, typer.Option(metavar="METRIC", help="Best first by this validation score.")
    ] = None,
    csv: Annotated[
        bool, typer.Option("--csv", help="Print CSV with every validation score.")
    ] = False,
    as_json: options.Json = False,
    runs_dir: options.RunsDir = None,
    jobs: options.Jobs = None,
) -> None:
    """List the saved runs, oldest first.

    \b
    Example:
      mlassess list --sort rmsle
    """
    output.require_one_format(as_json, csv, "--csv")
    listing = command.list_runs(runs_folder(runs_dir), sort)
    records = [run.fields for run in listing.runs]
    output.warn(listing.unreadable)
    if csv:
        output.write(run_list.list_csv(records))
    else:
        output.show(records, run_list.list_report(records, sort, listing.same_rows), as_json)
