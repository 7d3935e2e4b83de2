"""The commands that put a saved model to use on new rows, or export it."""

from pathlib import Path
from typing import Annotated

import typer

from mlassess.cli import output
from mlassess.cli.options import FAILED, RunName, SharedOptions, takes
from mlassess.reports.junit import monitoring_junit
from mlassess.reports.monitoring_report import monitoring_report
from mlassess.reports.text import plural
from mlassess.store.lookup import find_model
from mlassess.store.outputs import STDOUT
from mlassess.threads import bounded_threads

Interval = Annotated[
    float | None,
    typer.Option(metavar="LEVEL", help="Add a range that holds this share of rows, as 0.9."),
]


@takes("reading_keys", "force", "trust", "runs_dir")
def predict(
    shared: SharedOptions,
    run: RunName,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The new rows; - for stdin.")],
    out: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="OUT", help=".csv, .tsv, .parquet or -."),
    ],
    probabilities: Annotated[bool, typer.Option(help="Write a probability for each class.")] = True,
    spread: Annotated[
        bool, typer.Option("--spread", help="Add the standard deviation over the trees.")
    ] = False,
    interval: Interval = None,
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
) -> None:
    """Predict new rows with a saved run.

    \b
    Example:
      mlassess predict latest new.csv -o predictions.csv
      mlassess predict latest new.csv -o predictions.csv --interval 0.9 --reasons 3
      mlassess predict latest - -o - --keep region --rejects bad.csv < new.csv
    """
    shared.require_one_format(STDOUT in (out, rejects), "the file -")
    found, note = find_model(run, shared.runs)

    from mlassess.commands import predict as command

    chosen = command.Options(shared.reading, probabilities, spread, interval, reasons, direction)
    to = command.Destination(out, keep or [], rejects, verbatim, shared.force)
    with bounded_threads(shared.jobs) as threads:
        result = command.predict(found, file, to, chosen, shared.runs, threads)
    result["warnings"] += filter(None, [note])
    output.warn(*result["warnings"])
    if shared.as_json:
        output.write_json(result)
        return
    output.note(f"Wrote {plural(result['rows'], 'prediction')} to {_place(out)}")
    output.note(f"Used run {found.id} ({found.name}).")
    output.note(f"The model learnt from {result['learnt_from']}.")
    if scale := result.get("reason_scale"):
        output.note(f"reason_base, the effects and reason_other add up to {scale}.")


@takes("reading_keys", "force", "trust", "runs_dir")
def forecast(
    shared: SharedOptions,
    run: RunName,
    out: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help="A .csv, .tsv or .parquet file.")
    ],
    history: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Newer rows, to forecast on from.")
    ] = None,
    future: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The coming rows' known columns.")
    ] = None,
    interval: Interval = None,
) -> None:
    """Forecast the next steps of every series with a saved run.

    \b
    Example:
      mlassess forecast latest -o next.csv
      mlassess forecast latest -o next.csv --history july.csv --interval 0.9
    """
    shared.require_one_format(out == STDOUT, "the file -")
    found, note = find_model(run, shared.runs)

    from mlassess.commands import forecast as command

    request = command.ForecastRequest(history, future, interval, shared.reading)
    with bounded_threads(shared.jobs) as threads:
        result = command.forecast(found, request, out, shared.runs, threads, shared.force)
    result["warnings"] += filter(None, [note])
    output.warn(*result["warnings"])
    if shared.as_json:
        output.write_json(result)
        return
    output.note(f"Wrote {plural(result['rows'], 'forecast')} to {_place(out)}")
    output.note(f"Used run {found.id} ({found.name}).")


def _place(out: Path) -> str:
    return "stdout" if out == STDOUT else str(out)


@takes("reading_keys", "data", "junit", "markdown", "force", "trust", "runs_dir")
def evaluate(
    shared: SharedOptions,
    run: RunName,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table with the target in it.")],
    name: Annotated[
        str | None, typer.Option("--name", help="The new run's name. Default: RUN@FILE.")
    ] = None,
) -> None:
    """Score a saved model on new labelled rows, and apply its gates.

    \b
    Example:
      mlassess evaluate champion march.csv
    """
    found = shared.find(find_model, run)
    shared.check_outputs(file, *found.tables)

    from mlassess.commands import evaluate as command

    with shared.runtime() as runtime:
        evaluated = command.evaluate(found, shared.labelled_table(file), runtime, name)
    output.note(f"Used run {found.id} ({found.name}).")
    shared.show_new_run(evaluated)


@takes("reading_keys", "html", "junit", "markdown", "force", "trust", "runs_dir")
def monitor(
    shared: SharedOptions,
    run: RunName,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="New rows. No target is needed.")],
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Let this column drift.")
    ] = None,
) -> None:
    """Check new rows for drift, and say what score to expect, before labels arrive.

    \b
    Example:
      mlassess monitor champion today.csv --html today.html
    """
    found = shared.find(find_model, run)
    shared.check_outputs(file, *found.tables)

    from mlassess.commands.monitor import Monitor

    with bounded_threads(shared.jobs) as threads:
        result = Monitor(found, threads).check(file, shared.reading, ignore or [])
    if shared.junit:
        shared.save(shared.junit, "junit", monitoring_junit(result))
    if shared.html:
        from mlassess.reports.html.monitoring import monitoring_page

        shared.save(shared.html, "page", monitoring_page(result).encode())
    shared.show(result, monitoring_report(result))
    if not result["passed"]:
        raise typer.Exit(FAILED)


@takes("force", "trust", "runs_dir")
def export(
    shared: SharedOptions,
    run: RunName,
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
) -> None:
    """Write a run's model for other programs: as ONNX, or for MLflow.

    \b
    Example:
      mlassess export latest -o model.onnx
      mlassess export latest --format mlflow -o model
    """
    found, note = find_model(run, shared.runs)

    from mlassess.export import command

    runs, trusted, force = shared.runs, shared.trust or [], shared.force
    with bounded_threads(shared.jobs) as threads:
        result = command.export(found, out, form, runs, threads, trusted, interval, log, force)
    result["warnings"] += filter(None, [note])
    output.warn(*result["warnings"])
    if shared.as_json:
        output.write_json(result)
        return
    output.note(f"Wrote the model of run {found.id} ({found.name}) to {out}")
    output.note(f"Its outputs are {', '.join(result['outputs'])}.")
    if rows := result.get("checked_rows"):
        largest = result["largest_difference"]
        output.note(f"On {rows:,} rows, onnxruntime is within {largest:.0e} of `predict`.")
    if logged := result.get("mlflow_run"):
        output.note(f"Logged it as runs:/{logged}/model")
