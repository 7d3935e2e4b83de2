from pathlib import Path
from typing import Annotated

import typer

from mlassess.cli import options, output
from mlassess.cli.report import show_run
from mlassess.metrics import Task
from mlassess.store.lookup import runs_folder


def score(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table of truth and predictions.")],
    truth: Annotated[str, typer.Option(metavar="COL", help="The true values; a,b,c if one-hot.")],
    reading: options.ReadingKeys = None,
    prediction: Annotated[
        str | None, typer.Option(metavar="COL", help="Predicted labels or numbers.")
    ] = None,
    probability: Annotated[
        str | None,
        typer.Option(metavar="COL,...", help="The positive class's, or one for each class."),
    ] = None,
    logits: Annotated[
        str | None, typer.Option(metavar="COL,...", help="The same, as logits.")
    ] = None,
    task: Annotated[Task | None, typer.Option(help="Default: what the columns suggest.")] = None,
    metrics: Annotated[
        str | None, typer.Option(metavar="A,B", help="The first is the primary one.")
    ] = None,
    id_column: Annotated[
        str | None,
        typer.Option("--id", metavar="COL", help="Row ids, by which `compare` pairs runs."),
    ] = None,
    time: Annotated[
        str | None, typer.Option(metavar="COL", help="Resample blocks of this time.")
    ] = None,
    group: Annotated[str | None, typer.Option(metavar="COL", help="Resample whole groups.")] = None,
    exposure: Annotated[
        str | None, typer.Option(metavar="COL", help="What each truth and prediction is over.")
    ] = None,
    quantile: Annotated[
        float | None, typer.Option(metavar="Q", help="The predictions are of this quantile.")
    ] = None,
    positive: Annotated[
        str | None, typer.Option(metavar="LABEL", help="This class against the rest.")
    ] = None,
    name: Annotated[
        str | None, typer.Option("--name", help="The run's name. Default: the file's.")
    ] = None,
    as_json: options.Json = False,
    markdown: options.Markdown = False,
    runs_dir: options.RunsDir = None,
    jobs: options.Jobs = None,
) -> None:
    """Make a run from predictions made by any other tool.

    \b
    Example:
      mlassess score out.csv --truth churn --probability p --id customer
    """
    from mlassess.commands import score as action
    from mlassess.commands.score_columns import ScoreRequest
    from mlassess.config.loading import load_reading
    from mlassess.threads import bounded_threads

    output.require_one_format(as_json, markdown)
    columns = truth, prediction, probability, logits, id_column, time, group, exposure
    request = ScoreRequest(file, task, metrics, positive, name, quantile, *columns)
    with bounded_threads(jobs):
        run = action.score(request, load_reading(reading or []), runs_folder(runs_dir))
    output.note(f"Saved {run.path}")
    show_run(run, as_json, markdown)
