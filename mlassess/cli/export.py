from pathlib import Path
from typing import Annotated

import typer

from mlassess.cli import options, output
from mlassess.store.lookup import find_model, runs_folder


def export(
    run: options.RunName,
    out: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help="A file; for mlflow, a folder.")
    ],
    form: Annotated[str, typer.Option("--format", metavar="NAME", help="onnx or mlflow.")] = "onnx",
    interval: Annotated[
        float | None,
        typer.Option(metavar="LEVEL", help="The level of an ONNX file's intervals. Default: 0.9."),
    ] = None,
    log: Annotated[
        bool, typer.Option("--log", help="Also send the run to MLFLOW_TRACKING_URI.")
    ] = False,
    force: options.Force = False,
    trust: options.Trust = None,
    as_json: options.Json = False,
    runs_dir: options.RunsDir = None,
    jobs: options.Jobs = None,
) -> None:
    """Write a run's model for other programs: as ONNX, or for MLflow.

    \b
    Example:
      mlassess export latest -o model.onnx
      mlassess export latest --format mlflow -o model
    """
    home = runs_folder(runs_dir)
    found, note = find_model(run, home)

    from mlassess.export import command
    from mlassess.threads import bounded_threads

    with bounded_threads(jobs) as threads:
        result = command.export(found, out, form, home, threads, trust or [], interval, log, force)
    result["warnings"] += filter(None, [note])
    output.warn(result["warnings"])
    if as_json:
        output.write_json(result)
        return
    output.note(f"Wrote the model of run {found.id} ({found.name}) to {out}")
    output.note(f"Its outputs are {', '.join(result['outputs'])}.")
    if rows := result.get("checked_rows"):
        largest = result["largest_difference"]
        output.note(f"On {rows:,} rows, onnxruntime is within {largest:.0e} of `predict`.")
    if logged := result.get("mlflow_run"):
        output.note(f"Logged it as runs:/{logged}/model")
