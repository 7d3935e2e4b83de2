"""From a file and its overrides to a checked config with every default filled in."""

import copy
import json
import os
from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import Path
from typing import Any

from mlassess import limits
from mlassess.config import rules
from mlassess.config.dataset import Reading
from mlassess.config.document import (
    COMMAND_LINE,
    TYPED_SECTIONS,
    Document,
    Key,
    parse_overrides,
    read_document,
)
from mlassess.config.model import MODELS, model_class, models_taking
from mlassess.config.schema import FORECAST_METRICS, Config
from mlassess.config.validation import validate
from mlassess.errors import UserError, suggest
from mlassess.locations import locate
from mlassess.metrics import METRICS, default_metrics

Overrides = Iterable[str] | Mapping[str, Any]

_NAMED_DATASETS: dict[str, tuple[str, dict[str, Any]]] = {
    "digits": ("classification", {"target": "label"}),
    "mnist": ("classification", {"target": "label"}),
    "bulldozers": ("regression", {"target": "SalePrice", "id": "SalesID", "dates": ["saledate"]}),
}


def load_config(
    source: Path | Mapping[str, Any],
    overrides: Overrides = (),
    objects: Mapping[str, Any] | None = None,
    has_frame: bool = False,
) -> Config:
    """`objects` are further overrides, taken as they are. With `has_frame`, no path is needed."""
    document = (
        read_document(source)
        if isinstance(source, Path)
        else Document("config", values=_plain(source))
    )
    changes = [*(objects or {}).items(), *_changes(overrides)]
    return resolve(document.with_overrides(changes), has_frame)


def _changes(overrides: Overrides) -> list[tuple[str, Any]]:
    if isinstance(overrides, Mapping):
        return list(_plain(overrides).items())
    return parse_overrides([overrides] if isinstance(overrides, str) else overrides)


def _plain(values: Mapping[str, Any]) -> dict[str, Any]:
    """A Python caller's paths, dates, tuples and NumPy numbers, as YAML would have given them."""

    def as_yaml(value: Any) -> Any:
        if isinstance(value, os.PathLike | date):
            return str(value)
        if hasattr(value, "tolist"):
            return value.tolist()
        raise UserError(
            f"config: a {type(value).__name__} cannot stand in a config. Give a DataFrame as "
            "data=, and an estimator as model=."
        )

    return dict(json.loads(json.dumps(dict(values), default=as_yaml)))


def load_reading(overrides: Overrides) -> Reading:
    """`dataset.KEY=value` arguments, for commands that read a table without a config."""
    document = Document(COMMAND_LINE).with_overrides(_changes(overrides))
    for name, value in document.values.items():
        if name != "dataset" or not isinstance(value, dict):
            keys = [f"dataset.{key}" for key in Reading.model_fields]
            raise document.error((name,), f"unknown key. {suggest(f'dataset.{name}', keys)}")
    return validate(Reading, document, ("dataset",))


def resolve(document: Document, has_frame: bool = False) -> Config:
    """Check the document, and fill in every default."""
    document = copy.deepcopy(document)
    _apply_shorthands(document)
    config = _with_defaults(validate(Config, document))
    config = _without_lapsed_keys(config, document.overridden)
    for key, problem in rules.problems(config, has_frame):
        raise document.error(key, problem)
    gated = [gate.metric for gate in config.gates if gate.metric]
    config = config.model_copy(update={"metrics": list(dict.fromkeys(config.metrics + gated))})
    settings = _with_absolute_paths(config.plain(), document)
    return Config.model_validate({**settings, "model": config.model})


def _without_lapsed_keys(config: Config, overridden: set[str]) -> Config:
    """The file's keys that were meant for the model or split that an override replaced."""
    model, split = config.model, config.split
    swapped = overridden & {"model.type", "model.oob_score"} == {"model.type"}
    if swapped and not model.leaves_rows_out:
        model = model.model_copy(update={"oob_score": False})
    if (
        "split.validation" in overridden
        and "split.folds" not in overridden
        and split.type != "time"
    ):
        split = split.model_copy(update={"folds": None})
    if overridden & {"split.type", "split.folds"}:
        lapsed = set(split.unused_keys()) - overridden
        split = split.model_copy(update={key.removeprefix("split."): None for key in lapsed})
    return config.model_copy(update={"model": model, "split": split})


def _apply_shorthands(document: Document) -> None:
    values = document.values
    values.setdefault("name", Path(document.source).stem[: limits.NAME_CHARACTERS])
    for name in ("split", "metrics", "gates", "silence"):  # a heading with nothing under it
        if name in values and values[name] is None:
            del values[name]
    for name in TYPED_SECTIONS:
        if isinstance(values.get(name), str):
            values[name] = {"type": values[name]}
    dataset, model = values.get("dataset"), values.get("model")
    if isinstance(dataset, dict) and str(dataset.get("type")) in _NAMED_DATASETS:
        task, defaults = _NAMED_DATASETS[dataset["type"]]
        values.setdefault("task", task)
        values["dataset"] = {**defaults, **dataset}
    _tidy_parameters(model, ("model",), document)


def _tidy_parameters(model: Any, key: Key, document: Document) -> None:
    """Give a model's parameters their usual names, and remove those that were set to null."""
    if not isinstance(model, dict) or str(model.get("type")) not in MODELS:
        return
    section = model_class(model["type"])
    for alias in model.keys() & section.aliases.keys():
        name = section.aliases[alias]
        places = [document.place((*key, spelling)) for spelling in (alias, name)]
        if name in model and places.count(COMMAND_LINE) != 1:
            raise document.error((*key, alias), f"this is also set as {name}. Keep one.")
        value = model.pop(alias)
        if name not in model or places[0] == COMMAND_LINE:
            model[name] = value
            document.places[*key, name] = places[0]
    # null removes another model's parameter, so that model.type can be overridden.
    for name in model.keys() - section.model_fields.keys():
        if model[name] is None and models_taking(name):
            del model[name]
    if isinstance(members := model.get("members"), list):
        for index, member in enumerate(members):
            _tidy_parameters(member, (*key, "members", index), document)


def _with_objective(config: Config) -> Config:
    """With the metric that `quantile` or an exposure implies, and a model whose loss suits it."""
    metrics = config.metrics
    if config.task != "regression":
        return config
    if config.quantile:
        metrics = ["pinball", *(name for name in metrics if name != "pinball")]
    elif config.dataset.exposure:
        metrics = metrics or ["poisson_deviance", "gini", "bias"]
    model = config.model
    primary = METRICS.get(metrics[0]) if metrics else None
    if primary and not (primary.needs_amounts and config.dataset.log_target):
        model = model.aimed_at(primary.objective)
    return config.model_copy(update={"metrics": metrics, "model": model})


def _with_defaults(config: Config) -> Config:
    """Defaults that depend on other keys."""
    config = _with_objective(config)
    model = config.model.with_defaults(config.task)
    split = config.split.with_defaults(config.dataset.dates)
    in_logs = config.dataset.log_target or config.dataset.type == "bulldozers"
    metrics = (
        config.metrics
        or (config.forecast and FORECAST_METRICS)
        or [
            name
            for name in default_metrics(config.task, log_target=in_logs)
            if METRICS[name].needs != "probabilities"
            or config.calibrate
            or model.gives_probabilities
        ]
    )
    return config.model_copy(update={"model": model, "split": split, "metrics": metrics})


def _with_absolute_paths(settings: dict[str, Any], document: Document) -> dict[str, Any]:
    def absolute(key: Key, path: str) -> str:
        return locate(path, None if document.place(key) == COMMAND_LINE else document.folder)

    if path := settings["dataset"]["path"]:
        settings["dataset"]["path"] = absolute(("dataset", "path"), path)
    for index, join in enumerate(settings["dataset"]["join"]):
        join["path"] = absolute(("dataset", "join", index, "path"), join["path"])
    for name, path in (tables := settings["dataset"]["tables"]).items():
        tables[name] = absolute(("dataset", "tables", name), path)
    for index, gate in enumerate(settings["gates"]):
        if run := gate.get("not_worse_than"):
            folder = absolute(("gates", index, "not_worse_than"), run)
            if "/" in run or os.path.isdir(folder):  # otherwise it is an id or a name
                gate["not_worse_than"] = folder
    return settings
