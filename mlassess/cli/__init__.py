"""The command line: its commands, and the turning of errors into exit statuses.

The commands import what is heavy inside their function, so that `report` and `--help` are instant.
"""

import atexit
import gc
import os
import signal
import sys
import traceback
from collections.abc import Callable
from types import FrameType
from typing import Annotated, NoReturn

import typer

import mlassess
from mlassess.cli import judging, options, output, predicting, runs, training
from mlassess.errors import UserError, interruption

BAD_INPUT, BUG = 2, 70

app = typer.Typer(
    name="mlassess",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def schema(as_json: options.Json = False) -> None:
    """Print the config's JSON Schema, for editors.

    \b
    Example:
      mlassess schema > mlassess.schema.json
    """
    from mlassess.config.schema import json_schema

    output.write_json(json_schema())


_COMMANDS: dict[str, Callable[..., None]] = {
    "init": training.init,
    "train": training.train,
    "report": judging.report,
    "list": runs.list_runs,
    "compare": judging.compare,
    "test": judging.score_test,
    "predict": predicting.predict,
    "forecast": predicting.forecast,
    "evaluate": predicting.evaluate,
    "monitor": predicting.monitor,
    "promote": runs.promote,
    "export": predicting.export,
    "prune": runs.prune,
    "explain": judging.explain,
    "sweep": training.sweep,
    "score": judging.score,
    "reproduce": judging.reproduce,
    "schema": schema,
}
for _name, _command in _COMMANDS.items():
    app.command(_name)(_command)


def _show_version(wanted: bool) -> None:
    if wanted:
        output.write(f"mlassess {mlassess.__version__}\n")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """How good is this model really, and is this change really better?

    \b
    Example:
      mlassess init --example digits
      mlassess train digits.yaml
    """


class _Stopped(BaseException):
    """A signal, raised so that a run in progress is marked before the process ends."""


def _stop(number: int, frame: FrameType | None) -> None:
    raise _Stopped(number)


def main() -> NoReturn:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    # Read when NumPy loads. BLAS runs on one thread here, so idle ones would only exceed --jobs.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # LightGBM's threads otherwise spin while they wait, which is ruinous on shared cores.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    # Jupyter names a backend that this environment may lack, and saving a figure needs none.
    os.environ.pop("MPLBACKEND", None)
    # The libraries' imports make many objects and no garbage; searching them costs half a second.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="mlassess")
    except _Stopped as stopped:
        _leave(128 + stopped.args[0], "Stopped.")
    except UserError as error:
        _leave(BAD_INPUT, f"Error: {error}")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        remedy = ". Check the path, its permissions and the free space." if error.errno else ""
        _leave(BAD_INPUT, f"Error: {place}{error.strerror or error}{remedy}")
    except MemoryError:
        _leave(
            BAD_INPUT, "Error: out of memory. Try dataset.sample, a smaller model or fewer --jobs."
        )
    except Exception as error:
        if isinstance(cause := interruption(error), _Stopped):
            _leave(128 + cause.args[0], "Stopped.")
        _leave(
            BUG,
            *traceback.format_exc().splitlines(),
            "This is a bug in mlassess. Please report it.",
        )
    sys.exit(0)


def _leave(status: int, *lines: str) -> NoReturn:
    for line in lines:
        output.note(line)
    os._exit(status)  # without waiting for threads that are still inside a fit
