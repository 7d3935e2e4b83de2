"""From a file and its overrides to a checked config with every default filled in."""

import copy
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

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
from mlassess.config.schema import Config
from mlassess.config.section import Section
from mlassess.config.validation import validate
from mlassess.errors import suggest
from mlassess.metrics import METRICS, default_metrics

S = TypeVar("S", bound=Section)

_NAMED_DATASETS: dict[str, tuple[str, dict[str, Any]]] = {
    "digits": ("classification", {"target": "label"}),
    "mnist": ("classification", {"target": "label"}),
    "bulldozers": ("regression", {"target": "SalePrice", "id": "SalesID", "dates": ["saledate"]}),
}


def load_config(
    source: Path | Mapping[str, Any], overrides: Iterable[str] | Mapping[str, Any] = ()
) -> Config:
    document = (
        read_document(source)
        if isinstance(source, Path)
        else Document("config", values=_plain(source))
    )
    if isinstance(overrides, str):
        overrides = [overrides]
    changes = (
        _plain(overrides).items() if isinstance(overrides, Mapping) else parse_overrides(overrides)
    )
    return resolve(document.with_overrides(changes))


def _plain(values: Mapping[str, Any]) -> dict[str, Any]:
    """A Python caller's paths, dates, tuples and NumPy numbers, as YAML would have given them."""
    text = json.dumps(
        dict(values), default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v)
    )
    return dict(json.loads(text))


def load_reading(overrides: Iterable[str], section: type[S] = Reading) -> S:  # type: ignore[assignment]
    """`dataset.KEY=value` arguments, for commands that read a table without a config."""
    document = Document(COMMAND_LINE).with_overrides(parse_overrides(overrides))
    for name, value in document.values.items():
        if name != "dataset" or not isinstance(value, dict):
            keys = [f"dataset.{key}" for key in section.model_fields]
            raise document.error((name,), f"unknown key. {suggest(f'dataset.{name}', keys)}")
    return validate(section, document, ("dataset",))


def resolve(document: Document) -> Config:
    document = copy.deepcopy(document)
    _apply_shorthands(document)
    config = _with_defaults(validate(Config, document))
    config = _without_lapsed_keys(config, document.overridden)
    for key, problem in rules.problems(config):
        raise document.error(key, problem)
    gated = [gate.metric for gate in config.gates if gate.metric]
    config = config.model_copy(update={"metrics": list(dict.fromkeys(config.metrics + gated))})
    return Config.model_validate(_with_absolute_paths(config.plain(), document))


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


def _with_defaults(config: Config) -> Config:
    """Defaults that depend on other keys."""
    model = config.model.with_defaults(config.task)
    split = config.split.with_defaults(config.dataset.dates)
    in_logs = config.dataset.log_target or config.dataset.type == "bulldozers"
    metrics = config.metrics or [
        name
        for name in default_metrics(config.task, log_target=in_logs)
        if METRICS[name].needs != "probabilities" or config.gives_probabilities
    ]
    return config.model_copy(update={"model": model, "split": split, "metrics": metrics})


def _with_absolute_paths(settings: dict[str, Any], document: Document) -> dict[str, Any]:
    def absolute(key: Key, path: str) -> Path:
        folder = Path.cwd() if document.place(key) == COMMAND_LINE else document.folder
        return Path(os.path.normpath(folder / os.path.expanduser(path)))

    if path := settings["dataset"]["path"]:
        settings["dataset"]["path"] = str(absolute(("dataset", "path"), path))
    for index, gate in enumerate(settings["gates"]):
        if run := gate.get("not_worse_than"):
            folder = absolute(("gates", index, "not_worse_than"), run)
            if "/" in run or os.path.isdir(folder):  # otherwise it is an id or a name
                gate["not_worse_than"] = str(folder)
    return settings
