from typing import Annotated

import typer

from mlassess.cli import options, output
from mlassess.reports import run_list
from mlassess.store import lookup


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
    runs, problems = lookup.list_runs(lookup.runs_folder(runs_dir))
    records = [run.record for run in runs]
    if sort is not None:
        records = run_list.sorted_by(records, sort)
    output.warn(problems.values())
    if csv:
        output.write(run_list.list_csv(records))
    else:
        output.show(records, run_list.list_report(records, sort), as_json)
