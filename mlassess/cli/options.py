"""Arguments and options that several commands share."""

import functools
import inspect
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mlassess.cli import output
from mlassess.errors import UserError
from mlassess.reports.blocks import Block
from mlassess.reports.junit import run_junit
from mlassess.reports.markdown import render as render_markdown
from mlassess.reports.run_report import run_report
from mlassess.store.lookup import Found, runs_folder
from mlassess.store.outputs import Kind, OutputGuard
from mlassess.store.run import SavedRun
from mlassess.threads import bounded_threads
from mlassess.trust import trusting

if TYPE_CHECKING:
    from mlassess.config.dataset import Reading
    from mlassess.experiment.new_rows import LabelledTable
    from mlassess.experiment.running import Runtime

FAILED = 1  # done, but a gate, a comparison or a reproduction failed

RunName = Annotated[
    str, typer.Argument(metavar="RUN", help="An id or its start, a name, `latest`, or a folder.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]


def finite(value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise typer.BadParameter(f"{value} is not a finite number.")
    return value


@dataclass(frozen=True)
class SharedOptions:
    """What was given for the shared options. One that a command does not take has its default."""

    reading_keys: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="dataset.KEY=VALUE", help="How to read the file, if it is asked for."
        ),
    ] = None
    data: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Where the run's data is, if it moved.")
    ] = None
    as_json: Json = False
    markdown: Annotated[bool, typer.Option("--markdown", help="Print a pull-request comment.")] = (
        False
    )
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write one HTML page.")] = None
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML.")] = None
    force: Annotated[
        bool, typer.Option("--force", help="Replace a file that is not an unchanged output.")
    ] = False
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Fit on this Dask cluster: tcp://HOST:PORT."),
    ] = None
    trust: Annotated[
        list[str] | None,
        typer.Option(metavar="MODULE", help="Let an estimator from this module be imported."),
    ] = None
    runs_dir: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where runs live. Default: MLASSESS_RUNS, else ./runs."),
    ] = None
    jobs: Annotated[
        int | None,
        typer.Option(
            min=1, max=4096, metavar="N", help="The most threads to use. Default: every CPU."
        ),
    ] = None

    @property
    def runs(self) -> Path:
        return runs_folder(self.runs_dir)

    @property
    def reading(self) -> "Reading":
        from mlassess.config.loading import load_reading

        return load_reading(self.reading_keys or [])

    def labelled_table(self, path: Path) -> "LabelledTable":
        from mlassess.experiment.new_rows import LabelledTable

        return LabelledTable(path, self.reading, self.data)

    @contextmanager
    def runtime(self) -> Iterator["Runtime"]:
        from mlassess.experiment.running import Runtime

        with bounded_threads(self.jobs) as threads, output.progress() as progress:
            yield Runtime(self.runs, threads, progress)

    def find(self, finder: Callable[[str, Path], Found], reference: str) -> SavedRun:
        """The run, with a warning if a newer one was passed over."""
        run, note = finder(reference, self.runs)
        output.warn(note)
        return run

    def require_one_format(self, other: bool, flag: str) -> None:
        if self.as_json and other:
            raise UserError(f"--json and {flag} both want stdout. Give one of them.")

    def check_outputs(self, *inputs: Path | str | None) -> OutputGuard:
        """Refuse a page or a JUnit report that may not be written, before any work is done."""
        joined = self.reading.tables.values() if self.reading_keys else []
        guard = OutputGuard(self.force, [*inputs, self.data, *joined])
        guard.check(self.html, "page")
        guard.check(self.junit, "junit")
        return guard

    def save(self, path: Path, kind: Kind, content: bytes) -> None:
        OutputGuard(self.force).save(path, kind, content)
        output.note(f"Wrote {path}")

    def show(self, document: object, blocks: Iterable[Block]) -> None:
        """A command's result, in the form that was asked for."""
        if self.as_json:
            output.write_json(document)
        elif self.markdown:
            output.write(render_markdown(blocks))
        else:
            output.write_blocks(blocks)

    def show_run(self, run: SavedRun) -> None:
        if self.junit:
            self.save(self.junit, "junit", run_junit(run.record))
        self.show(run.fields, run_report(run.fields))

    def show_new_run(self, run: SavedRun) -> None:
        """Show a run that was just saved, and exit as its gates say."""
        output.note(f"Saved {run.path}")
        self.show_run(run)
        for gate in run.record["gates"]:
            if gate.get("unchecked"):
                raise UserError(f'the gate "{gate["rule"]}" cannot be checked: {gate["message"]}')
        if not run.passed:
            raise typer.Exit(FAILED)


def takes(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command --json, --jobs and the named fields of `SharedOptions`, as its first argument.

    typer reads a command's options from its signature, so they are added to that.
    """
    fields = inspect.signature(SharedOptions).parameters
    taken = sorted({"as_json", "jobs", *names}, key=list(fields).index)

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            shared = SharedOptions(**{name: arguments.pop(name) for name in taken})
            shared.require_one_format(shared.markdown, "--markdown")
            try:
                with trusting(shared.trust or []):
                    command(shared, **arguments)
            except EOFError as error:  # typer takes it for Ctrl-D, and exits as a failed gate does
                raise RuntimeError("a file ended too soon") from error

        _, *own = inspect.signature(command).parameters.values()
        added = [fields[name] for name in taken]
        run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        return run

    return decorate
