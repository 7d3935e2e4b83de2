"""A run as an MLflow model, and what MLflow calls to load one."""

import hashlib
import os
import re
import shutil
import sys
import warnings
from contextlib import redirect_stdout
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, ColSpec, ParamSchema, ParamSpec, Schema

import mlassess
from mlassess.commands.forecast import ForecastRequest, forecast_frame
from mlassess.commands.predict import Options, SavedModel
from mlassess.errors import UserError, listing
from mlassess.experiment.held_out import load_whole_predictor
from mlassess.forecasting.saving import FORECAST, HISTORY, load_forecast
from mlassess.record import FORMAT
from mlassess.store import files
from mlassess.store.run import SavedRun, open_run, read_file
from mlassess.trust import trusting
from mlassess.workflow.saving import predictor_files

_ENTRIES = {"MLmodel", "code", "data", "conda.yaml", "python_env.yaml", "requirements.txt"}


class ServedModel:
    def __init__(self, run: SavedRun) -> None:
        self.run, self.model = run, None if "backtest" in run.record else SavedModel(run)

    def predict(self, rows: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """The columns that `mlassess predict` writes; for a forecast, given its newer history."""
        given = params or {}
        level = given.get("interval") or None
        try:
            if self.model:
                options = Options(interval=level, reasons=given.get("reasons", 0))
                table, notes = self.model.frame(rows, options, jobs=1, typed=True)
            else:
                table, notes = forecast_frame(self.run, ForecastRequest(rows, None, level), jobs=1)
        except UserError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None
        for note in notes:
            warnings.warn(note, stacklevel=2)
        return table

    def signature(self) -> ModelSignature:
        """The reader checks the inputs' types. MLflow would refuse whole numbers for a double."""
        target, kind, classes = self.run.record["data"]["target"], "double", []
        if model := self.model:
            names, keys = model.layout.required, [model.id_name] if model.id_name else []
            classes = [] if model.predictor.are_scores else model.classes
            labels = model.typed_labels
            if model.classes:
                kind = "string" if labels is None else "boolean" if labels.dtype == bool else "long"
        else:
            spec = load_forecast(self.run)[0].spec
            names, keys = [*spec.columns, target], spec.series + spec.time
        inputs: Any = {name: ColSpec(AnyType(), name, name in names) for name in keys + names}
        outputs: Any = [*(inputs[name] for name in keys), ColSpec(kind, target)]
        outputs += [ColSpec("double", f"probability_{label}") for label in classes]
        options = [ParamSpec("interval", "double", 0.0), ParamSpec("reasons", "long", 0)]
        return ModelSignature(Schema(list(inputs.values())), Schema(outputs), ParamSchema(options))


def _load_pyfunc(path: str) -> ServedModel:
    """MLflow's entry point. Only who serves the model can let it import other modules."""
    with trusting(os.environ.get("MLASSESS_TRUST", "").replace(",", " ").split()):
        try:
            return ServedModel(open_run(Path(path), Path(path)))
        except UserError as error:
            raise UserError(str(error).replace("add --trust ", "set MLASSESS_TRUST=")) from None


def check_folder(folder: Path, force: bool) -> None:
    entries = set(os.listdir(folder)) if folder.is_dir() else set()
    if folder.is_file() or (entries and not {"MLmodel"} <= entries <= _ENTRIES):
        raise UserError(f"{folder} holds something other than a model. Name a new or empty folder.")
    if entries and not force:
        raise UserError(f"{folder} holds a model. Name another folder, or replace it with --force.")


def save_mlflow(run: SavedRun, folder: Path, log: bool, trust: list[str]) -> dict[str, Any]:
    """Gives what to tell of it. If the logging fails, nothing is written."""
    served = ServedModel(run)
    signature = served.signature()
    with TemporaryDirectory(dir=folder.resolve().parent, prefix=".partial-") as scratch:
        copy, code, draft = (Path(scratch, name) for name in ("run", "mlassess", "model"))
        _copy_run(run, copy)
        unwanted = shutil.ignore_patterns("__pycache__", "examples")
        shutil.copytree(Path(mlassess.__file__).parent, code, ignore=unwanted)
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        mlflow.pyfunc.save_model(
            draft,
            loader_module=__name__,
            data_path=copy,
            code_paths=[code],
            signature=signature,
            pip_requirements=_requirements(trust),
            metadata={"run": run.id},
        )
        logged = _log(run, draft) if log else None
        if folder.exists():
            folder.resolve().rename(Path(scratch, "replaced"))
        draft.rename(folder.resolve())
    notes = [f"The model holds {'some' if served.model else 'all'} rows of the run's table."]
    if served.model and (joins := served.model.layout.joins):
        notes.append(f"Wherever it runs, it reads {listing(join.config.path for join in joins)}.")
    if others := [module for module in trust if module != "sklearn"]:
        notes.append(f"To load it, set MLASSESS_TRUST={','.join(others)}.")
    return {
        "inputs": signature.inputs.input_names(),
        "outputs": signature.outputs.input_names(),
        "mlflow_run": logged,
        "warnings": notes,
    }


def _copy_run(run: SavedRun, copy: Path) -> None:
    """Only what predicting needs, in today's format: an old run would need its rows too."""
    contents = dict(predictor_files(*load_whole_predictor(run), files.PREDICTOR))
    if "backtest" in run.record:
        contents |= {name: read_file(run, name) for name in (FORECAST, HISTORY)}
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    record = {**run, "format": FORMAT, "path": "", "files": checksums}
    copy.mkdir()
    for name, content in (contents | {files.RECORD: files.json_bytes(record)}).items():
        (copy / name).write_bytes(content)


def _requirements(trust: list[str]) -> list[str]:
    """MLflow, what mlassess needs, and the trusted modules' packages, each as it is installed."""
    needed = [line for line in metadata.requires("mlassess") or [] if ";" not in line]
    names = {re.split(r"[^\w.-]", line)[0] for line in needed}
    providers = metadata.packages_distributions()
    for module in ["mlflow", *trust]:
        names.update(providers.get(module.partition(".")[0], []))
    return [f"{name}=={metadata.version(name)}" for name in sorted(names)]


def _log(run: SavedRun, model: Path) -> str:
    """Gives the id of the run that it makes on the tracking server."""
    from mlassess.reports.html.run import run_page

    page = run_page(run)
    settings = pd.json_normalize(run.record["config"]).iloc[0].dropna().to_dict()
    scores = {
        f"{part}.{metric}{'' if end == 'value' else '_' + end}": value
        for part, metrics in run.metrics.items()
        for metric, estimate in metrics.items()
        for end, value in estimate.items()
        if isinstance(value, int | float)
    }
    try:
        if not {"MLFLOW_EXPERIMENT_NAME", "MLFLOW_EXPERIMENT_ID"} & set(os.environ):
            mlflow.set_experiment(run.name)
        with redirect_stdout(sys.stderr), mlflow.start_run(run_name=run.id, nested=True) as logged:
            mlflow.log_params({re.sub(r"[^\w. -]", "_", key): one for key, one in settings.items()})
            mlflow.log_metrics(scores)
            mlflow.log_text(page, "report.html")
            mlflow.log_dict(run.record["config"], files.CONFIG)
            mlflow.log_artifacts(str(model), "model")
    except (MlflowException, OSError) as error:
        reason = re.sub(r"(?<=://)\S*@", "", str(error))  # the address may hold a password
        raise UserError(f"--log: {reason}. Check MLFLOW_TRACKING_URI, and the server.") from None
    return str(logged.info.run_id)
