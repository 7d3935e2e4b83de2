from pathlib import Path
from typing import Annotated

import typer

from mlassess.cli import options, output
from mlassess.reports.text import plural
from mlassess.store.lookup import find_model, runs_folder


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
    interval: Annotated[
        float | None,
        typer.Option(metavar="LEVEL", help="Add a range that holds this share of rows, as 0.9."),
    ] = None,
    reasons: Annotated[
        int, typer.Option(metavar="N", help="Add the N columns that moved each prediction most.")
    ] = 0,
    verbatim: Annotated[
        bool, typer.Option("--verbatim", help="Put no apostrophe before text like a formula.")
    ] = False,
    force: options.Force = False,
    trust: options.Trust = None,
    as_json: options.Json = False,
    runs_dir: options.RunsDir = None,
    jobs: options.Jobs = None,
) -> None:
    """Predict new rows with a saved run.

    \b
    Example:
      mlassess predict latest new.csv -o predictions.csv
      mlassess predict latest new.csv -o predictions.csv --interval 0.9 --reasons 3
    """
    found, note = find_model(run, runs_folder(runs_dir))

    from mlassess.commands import predict as command
    from mlassess.config.loading import load_reading
    from mlassess.threads import bounded_threads

    chosen = command.Options(load_reading(reading or []), probabilities, spread, interval, reasons)
    with bounded_threads(jobs) as threads:
        result = command.predict(
            found, file, out, chosen, runs_folder(runs_dir), threads, verbatim, force
        )
    result["warnings"] += filter(None, [note])
    output.warn(result["warnings"])
    if as_json:
        output.write_json(result)
    else:
        output.note(f"Wrote {plural(result['rows'], 'prediction')} to {out}")
        output.note(f"Used run {found.id} ({found.name}).")
        output.note(f"The model learnt from {result['learnt_from']}.")
        if scale := result.get("reason_scale"):
            output.note(f"reason_base, the effects and reason_other add up to {scale}.")
