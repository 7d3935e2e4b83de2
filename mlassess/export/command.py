"""`export`: a run's model as an ONNX file, or as an MLflow model."""

import os
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mlassess.errors import UserError, quote
from mlassess.experiment.saved import require_model
from mlassess.store.outputs import OutputGuard
from mlassess.store.run import SavedRun

_LIBRARIES = {"onnx": ("onnx", "onnxruntime"), "mlflow": ("mlflow",)}
# Both libraries otherwise report their use to their makers, and MLflow retries for minutes.
_ENVIRONMENT = {
    "ORT_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
}


def export(
    run: SavedRun,
    output: Path,
    form: str,
    runs_dir: Path,
    jobs: int,
    trust: Iterable[str],
    interval: float | None = None,
    log: bool = False,
    force: bool = False,
) -> dict[str, Any]:
    """The JSON of `mlassess export`."""
    _check_options(form, interval, log)
    require_model(run)
    if not output.absolute().parent.is_dir():
        raise UserError(f"{output.parent} is no folder. Make it, or name another place.")
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    if form == "onnx":
        from mlassess.export.onnx_file import checked_onnx

        guard = OutputGuard(force, run.tables, runs_dir)
        guard.check(output, "model")
        content, result = checked_onnx(run, interval, jobs)
        with guard.writing(output, "model") as file:
            file.write(content)
    else:
        from mlassess.export.mlflow_model import check_folder, save_mlflow

        check_folder(output, force)
        OutputGuard(force=True).check(output / "MLmodel", "model")
        result = save_mlflow(run, output, log, sorted(trust))
    if not run.passed:
        result["warnings"].append(f"Run {run.id} failed its gates.")
    return {"run": run.id, "format": form, "output": str(output), **result}


def _check_options(form: str, interval: float | None, log: bool) -> None:
    if form not in _LIBRARIES:
        raise UserError(f"--format: {quote(form)} is not a format. Choose onnx or mlflow.")
    if not all(map(find_spec, _LIBRARIES[form])):
        raise UserError(f"--format {form} needs an extra. Run: pip install 'mlassess[{form}]'")
    if interval is not None and form == "mlflow":
        raise UserError("--interval: an MLflow model takes it with each request. Leave it out.")
    if log and form != "mlflow":
        raise UserError("--log sends an MLflow model. Add --format mlflow.")
    if log and not os.environ.get("MLFLOW_TRACKING_URI"):
        raise UserError("--log needs a tracking server. Set MLFLOW_TRACKING_URI to its address.")
