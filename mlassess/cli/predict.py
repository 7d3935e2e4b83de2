from pathlib import Path
from typing import Annotated

import typer

from mlassess.cli import options, output
from mlassess.reports.text import plural
from mlassess.store.lookup import find_model, runs_folder
from mlassess.store.outputs import STDOUT


def predict(
    run: options.RunName,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The new rows; - for stdin.")],
    out: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="OUT", help=".csv, .tsv, .parquet or -."),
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
    direction: Annotated[
        str | None, typer.Option(metavar="up|down", help="Only reasons that raised, or lowered it.")
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COL,...", help="Copy these input columns.")
    ] = None,
    rejects: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Put unreadable rows here, and predict the others."),
    ] = None,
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
      mlassess predict latest - -o - --keep region --rejects bad.csv < new.csv
    """
    output.require_one_format(as_json, STDOUT in (out, rejects), "the file -")
    found, note = find_model(run, runs_folder(runs_dir))

    from mlassess.commands import predict as command
    from mlassess.config.loading import load_reading
    from mlassess.threads import bounded_threads

    chosen = command.Options(
        load_reading(reading or []), probabilities, spread, interval, reasons, direction
    )
    to = command.Destination(out, keep or [], rejects, verbatim, force)
    with bounded_threads(jobs) as threads:
        result = command.predict(found, file, to, chosen, runs_folder(runs_dir), threads)
    result["warnings"] += filter(None, [note])
    output.warn(result["warnings"])
    if as_json:
        output.write_json(result)
    else:
        place = "stdout" if out == STDOUT else out
        output.note(f"Wrote {plural(result['rows'], 'prediction')} to {place}")
        output.note(f"Used run {found.id} ({found.name}).")
        output.note(f"The model learnt from {result['learnt_from']}.")
        if scale := result.get("reason_scale"):
            output.note(f"reason_base, the effects and reason_other add up to {scale}.")
