"""A sweep's grid: from the config's `sweep` block and the command line to checked trials."""

import json
import math
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from mlassess import limits
from mlassess.config.document import (
    COMMAND_LINE,
    Document,
    Key,
    dotted,
    parse_value,
    read_document,
    split_override,
)
from mlassess.config.loading import resolve
from mlassess.config.model import MODELS, model_class
from mlassess.config.rules import tuned_oob_problem
from mlassess.config.schema import Config
from mlassess.config.section import WrittenFloat, WrittenInt
from mlassess.errors import UserError, listing, quote

Part = Literal["validation", "oob"]

_TOKEN = re.compile(r"""(?<![^\[{,:\s])(?:"(?:\\.|[^"\\])*"|'[^']*')|.""", re.S)


@dataclass(frozen=True, eq=False)
class Trial:
    overrides: dict[str, Any]  # the values of the keys that vary
    arguments: list[str]  # what makes `train` run this trial
    config: Config


@dataclass(frozen=True)
class Grid:
    path: Path
    on: Part
    keys: list[str]
    trials: list[Trial]


def settings_key(plain: dict[str, Any]) -> str:
    """Equal for configs that differ in name at most."""
    return json.dumps({**plain, "name": None})


def load_grid(path: Path, arguments: Sequence[str], on: Part | None, count: int | None) -> Grid:
    document = read_document(path)
    block = document.values.pop("sweep", None) or {}
    if not isinstance(block, dict):
        raise document.error(("sweep",), "this should map config keys to lists of values.")
    block_on, block_count = block.pop("on", "validation"), block.pop("trials", None)
    if block_on not in ("validation", "oob"):
        raise document.error(("sweep", "on"), f"{quote(block_on)} should be validation or oob.")
    if block_count is not None and not (type(block_count) is WrittenInt and block_count > 0):
        raise document.error(("sweep", "trials"), f"{quote(block_count)} should be 1 or more.")
    axes, places = {}, {}
    for key, values in _axes(block, ()):
        axes[dotted(key)], places[dotted(key)] = values, document.place(("sweep", *key))
    for name, text in map(split_override, arguments):
        if places.get(name) == COMMAND_LINE:
            raise UserError(
                f"{COMMAND_LINE}: {quote(name)} is repeated. Write it once, as key=a,b."
            )
        axes[name], places[name] = [parse_value(item) for item in _items(text)], COMMAND_LINE
    for name, values in axes.items():
        if not values:
            raise UserError(f"{places[name]}: {name} has no values. List at least one.")
    if not axes:
        raise UserError(f"{path}: nothing to sweep. Add key=a,b arguments, or a `sweep` block.")
    keys, part = [name for name, values in axes.items() if len(values) > 1], on or block_on
    trials: dict[str, Trial] = {}
    for point in _points(axes, count or block_count, path):
        trial = _trial(document, point, places, keys, part, axes.get("model.type", []))
        trials.setdefault(settings_key(trial.config.plain()), trial)
    if len(primary := {trial.config.metrics[0] for trial in trials.values()}) > 1:
        raise UserError(
            f"{path}: the trials' primary metrics differ ({listing(sorted(primary))}), so they "
            "cannot be ranked. Put the same one first in `metrics`."
        )
    return Grid(path, part, keys, list(trials.values()))


def _axes(block: dict[str, Any], at: Key) -> Iterator[tuple[Key, list[Any]]]:
    for name, values in block.items():
        if isinstance(values, dict):
            yield from _axes(values, (*at, name))
        else:
            yield (*at, name), values if isinstance(values, list) else [values]


def _items(text: str) -> list[str]:
    """`text` cut at the commas that are outside brackets and quotes."""
    items, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        if token == "," and not depth:
            items.append("")
        else:
            items[-1] += token
    return [item for item in items if item.strip()]


def _points(axes: dict[str, list[Any]], count: int | None, path: Path) -> Iterator[dict[str, Any]]:
    size = math.prod(map(len, axes.values()))
    if min(size, count or size) > limits.TRIALS:
        raise UserError(
            f"{path}: the sweep is past the limit of {limits.TRIALS:,} trials. Use fewer values, "
            "or draw some with --trials N."
        )
    # A fixed draw, so that running again resumes and a larger N only adds trials.
    chosen, draw = set[int](), random.Random(0)
    while count and len(chosen) < count < size:
        chosen.add(draw.randrange(size))
    for number in sorted(chosen) or range(size):
        point = {}
        for name, values in reversed(axes.items()):
            number, position = divmod(number, len(values))
            point[name] = values[position]
        yield dict(reversed(point.items()))


def _trial(
    document: Document,
    point: dict[str, Any],
    places: dict[str, str],
    keys: list[str],
    part: Part,
    model_types: list[Any],
) -> Trial:
    point = _without_foreign_parameters(document, point, model_types)
    changed = document
    for name, value in point.items():
        changed = changed.with_overrides([(name, value)], places.get(name, COMMAND_LINE))
    config = resolve(changed)
    if part == "oob":
        if not config.model.leaves_rows_out:
            raise changed.error(
                ("model",),
                f"this {config.model.type} leaves no row out of bag, which --on oob needs. "
                "Set model.bootstrap: true, or add model.bagging.",
            )
        if not config.has_fair_oob:
            raise changed.error(
                ("split", "group"),
                "each row's own group is in the bag, so --on oob would favour the model that "
                "memorises groups. Use --on validation.",
            )
        if config.oob_is_tuned_for(config.metrics[0]):
            raise changed.error(("threshold",), tuned_oob_problem(config.metrics[0]))
        if not config.model.oob_score:
            point["model.oob_score"] = True
            config = resolve(changed.with_overrides([("model.oob_score", True)]))
    elif config.split.type == "none":
        raise changed.error(
            ("split", "type"), "none leaves no validation rows to rank on. Use --on oob."
        )
    overrides = {name: value for name, value in point.items() if name in keys}
    if places.get("dataset.path", COMMAND_LINE) != COMMAND_LINE:  # it was relative to the config
        point["dataset.path"] = config.dataset.path
    config = config.model_copy(update={"refit": False})  # only the chosen trial is worth it
    if overrides:
        # Under the config's own name, the last trial would pose as the run that `train` made.
        values = (f"{key.removeprefix('model.')}={written(v)}" for key, v in overrides.items())
        name = f"{config.name}:{','.join(values)}"[: limits.NAME_CHARACTERS]
        config = config.model_copy(update={"name": name})
    return Trial(overrides, [f"{name}={written(value)}" for name, value in point.items()], config)


def _without_foreign_parameters(
    document: Document, point: dict[str, Any], model_types: list[Any]
) -> dict[str, Any]:
    """When the model's type varies, a parameter goes only to the models that have it."""
    written_model = document.values.get("model")
    written_model = written_model if isinstance(written_model, dict) else {}
    if str(point.get("model.type")) not in MODELS:
        return dict(point)
    kinds = MODELS.keys() & map(str, (*model_types, written_model.get("type")))
    foreign = {name for kind in kinds for name in model_class(kind).model_fields}
    foreign -= model_class(point["model.type"]).model_fields.keys()
    kept = {
        k: v
        for k, v in point.items()
        if not (k.startswith("model.") and k.split(".")[1] in foreign)
    }
    return kept | {f"model.{name}": None for name in written_model if name in foreign}


def written(value: Any) -> str:
    """As it would be typed after `key=`."""
    if isinstance(value, WrittenInt | WrittenFloat):
        return value.text
    if isinstance(value, list):
        return f"[{', '.join(map(written, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{written(k)}: {written(v)}" for k, v in value.items()) + "}"
    if isinstance(value, str) and re.fullmatch(r"[\w./-]+", value) and parse_value(value) == value:
        return value
    return json.dumps(value, ensure_ascii=False)
