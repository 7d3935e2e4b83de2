"""pydantic's complaints as one message with the place, the value and the remedy."""

import json
import re
from typing import Any, TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from mlassess.config.dataset import DatasetConfig
from mlassess.config.document import Document, Key
from mlassess.config.model import MODEL_SECTIONS, Bagging
from mlassess.config.schema import Config, Gate
from mlassess.config.section import Section
from mlassess.config.split import SplitConfig
from mlassess.config.threshold import ThresholdRule
from mlassess.errors import quote, suggest

S = TypeVar("S", bound=Section)

_SECTIONS: dict[str, type[Section]] = {
    "dataset": DatasetConfig,
    "split": SplitConfig,
    "bagging": Bagging,
    "threshold": ThresholdRule,
    "gates": Gate,
}
_ELSEWHERE = {"random_state": "the top-level key seed", "n_jobs": "the option --jobs"}
_EXPECTED = {
    "bool_type": "true or false",
    "int_type": "a whole number",
    "float_type": "a number",
    "string_type": "text",
    "list_type": "a list, such as [a, b]",
    "dict_type": "a mapping of keys to values",
    "model_type": "a mapping of keys to values",
    "model_attributes_type": "a mapping of keys to values, such as {type: tree}",
}


def validate(section: type[S], document: Document, at: Key = ()) -> S:
    """The part of `document` under the key `at`, as a `section`."""
    values: Any = document.values
    for step in at:
        values = values.get(step, {})
    try:
        return section.model_validate(values)
    except ValidationError as error:
        # A misspelt key also leaves the right one missing; the misspelling is the cause.
        first = min(error.errors(), key=lambda e: e["type"] != "extra_forbidden")
    key, model_type = _key_of(first, at, document.values)
    if first["type"] == "union_tag_invalid":
        key = (*key, "type")
    owner = section if len(key) == len(at) + 1 else _section_of(key, model_type)
    raise document.error(key, _problem(first, key, owner, model_type))


def _key_of(error: ErrorDetails, at: Key, values: Any) -> tuple[Key, str | None]:
    """The error's location without the steps that pydantic adds for unions."""
    steps = [*at, *error["loc"]]
    model_type = str(steps.pop(1)) if steps[:1] == ["model"] and len(steps) > 1 else None
    for length, step in enumerate(steps):
        if isinstance(values, list) or (isinstance(values, dict) and step in values):
            values = values[step]  # type: ignore[index]
        elif error["type"] != "missing":
            return tuple(steps[:length]), model_type
    return tuple(steps), model_type


def _section_of(key: Key, model_type: str | None) -> type[Section]:
    parent = next((step for step in reversed(key[:-1]) if isinstance(step, str)), "")
    if parent == "model" and model_type:
        return MODEL_SECTIONS[model_type]
    return _SECTIONS.get(parent, Config)


def _problem(error: ErrorDetails, key: Key, owner: type[Section], model_type: str | None) -> str:
    kind, value = error["type"], error["input"]
    if kind == "extra_forbidden":
        return _unknown_key(str(key[-1]), owner, model_type if len(key) == 2 else None)
    if kind == "missing":
        choices = get_args(owner.model_fields[str(key[-1])].annotation)
        words = [choice for choice in choices if isinstance(choice, str)]
        return f"this key is required. {suggest('', words) if words else 'Add it.'}"
    if kind == "union_tag_not_found":
        return f"this needs a `type`. {suggest('', MODEL_SECTIONS)}"
    if kind == "union_tag_invalid":
        return f"{_shown(value['type'])} is not a model. {suggest(value['type'], MODEL_SECTIONS)}"
    if kind == "literal_error":
        words = re.findall(r"'([^']*)'", error["ctx"]["expected"])
        return f"{_shown(value)} is not a choice here. {suggest(value, words)}"
    complaint = re.sub(r"^(Input|Value error,|String|Value) ", "", error["msg"])
    if kind in _EXPECTED:
        complaint = f"should be {_EXPECTED[kind]}"
    hint = " For no value, YAML has null." if value == "None" else ""
    return f"{_shown(value)} {complaint}.{hint}"


def _unknown_key(name: str, owner: type[Section], model_type: str | None) -> str:
    if model_type and any(name in other.model_fields for other in MODEL_SECTIONS.values()):
        takers = [kind for kind, other in MODEL_SECTIONS.items() if name in other.model_fields]
        return (
            f"{model_type} has no such parameter; it is for {', '.join(takers)}. "
            f"Remove it from the config or with model.{name}=null; model={model_type} removes all."
        )
    if model_type and name in _ELSEWHERE:
        return f"unknown key. Use {_ELSEWHERE[name]} instead."
    if owner is Config:
        homes = {**_SECTIONS, **dict.fromkeys(["model"], MODEL_SECTIONS["random_forest"])}
        for home in ("dataset", "split", "model"):
            if name in homes[home].model_fields:
                return f"unknown key. Did you mean {quote(f'{home}.{name}')}?"
    return f"unknown key. {suggest(name, owner.model_fields)}"


def _shown(value: Any) -> str:
    if isinstance(value, str):
        return quote(value)
    text = json.dumps(value, default=str)
    return text if len(text) <= 60 else text[:60] + "..."
