from pathlib import Path
from typing import Annotated

import typer

from mlassess.cli import options, output
from mlassess.reports.text import plural
from mlassess.store.lookup import find_run, runs_folder


def predict(
    run: options.RunName,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The table of new rows.")],
    out: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help="A .csv, .tsv or .parquet file.")
    ],
    reading: options.ReadingKeys = None,
    probabilities: Annotated[bool, typer.Option(help="Write a probability for each class.")] = True,
    spread: Annotated[
        bool, typer.Option("--spread", help="Add the standard deviation over the trees.")
    ] = False,
    as_json: options.Json = False,
    runs_dir: options.RunsDir = None,
    jobs: options.Jobs = None,
) -> None:
    """Predict new rows with a saved run.

    \b
    Example:
      mlassess predict latest new.csv -o predictions.csv
    """
    found = find_run(run, runs_folder(runs_dir))

    from mlassess.commands import predict as action
    from mlassess.config.loading import load_reading
    from mlassess.threads import bounded_threads

    request = action.Request(file, out, load_reading(reading or []), probabilities, spread)
    with bounded_threads(jobs) as threads:
        result = action.predict(found, request, threads)
    output.warn(result["warnings"])
    if as_json:
        output.write_json(result)
    else:
        output.note(f"Wrote {plural(result['rows'], 'prediction')} to {out}")
