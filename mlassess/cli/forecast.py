from pathlib import Path
from typing import Annotated

import typer

from mlassess.cli import options, output
from mlassess.reports.text import plural
from mlassess.store.lookup import find_model, runs_folder
from mlassess.store.outputs import STDOUT


def forecast(
    run: options.RunName,
    out: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help="A .csv, .tsv or .parquet file.")
    ],
    reading: options.ReadingKeys = None,
    history: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Newer rows, to forecast on from.")
    ] = None,
    future: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The coming rows' known columns.")
    ] = None,
    interval: Annotated[
        float | None,
        typer.Option(metavar="LEVEL", help="Add a range that holds this share of rows, as 0.9."),
    ] = None,
    force: options.Force = False,
    trust: options.Trust = None,
    as_json: options.Json = False,
    runs_dir: options.RunsDir = None,
    jobs: options.Jobs = None,
) -> None:
    """Forecast the next steps of every series with a saved run.

    \b
    Example:
      mlassess forecast latest -o next.csv
      mlassess forecast latest -o next.csv --history july.csv --interval 0.9
    """
    output.require_one_format(as_json, out == STDOUT, "the file -")
    found, note = find_model(run, runs_folder(runs_dir))

    from mlassess.commands import forecast as command
    from mlassess.config.loading import load_reading
    from mlassess.threads import bounded_threads

    request = command.ForecastRequest(history, future, interval, load_reading(reading or []))
    with bounded_threads(jobs) as threads:
        result = command.forecast(found, request, out, runs_folder(runs_dir), threads, force)
    result["warnings"] += filter(None, [note])
    output.warn(result["warnings"])
    if as_json:
        output.write_json(result)
    else:
        place = "stdout" if out == STDOUT else out
        output.note(f"Wrote {plural(result['rows'], 'forecast')} to {place}")
        output.note(f"Used run {found.id} ({found.name}).")
