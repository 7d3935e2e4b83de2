"""pydantic's complaints as one message with the place, the value and the remedy."""

import json
import re
from typing import Any, TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from mlassess.config.document import TYPED_SECTIONS, Document, Key, dotted
from mlassess.config.model import MODELS, ModelConfig, model_class, models_taking
from mlassess.config.schema import Config
from mlassess.config.section import Section
from mlassess.errors import quote, suggest

S = TypeVar("S", bound=Section)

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
    key, owner = _locate(first, section, values)
    if first["type"] == "unknown_model" and "type" in first["input"]:
        key = (*key, "type")
    raise document.error((*at, *key), _problem(first, (*at, *key), owner))


def _locate(error: ErrorDetails, section: type[Section], values: Any) -> tuple[Key, type[Section]]:
    """The error's key, without the steps that pydantic adds for unions, and the key's section."""
    key: Key = ()
    owner = inner = section
    for step in error["loc"]:
        present = isinstance(values, list) or (isinstance(values, dict) and step in values)
        if not present and error["type"] != "missing":
            break
        if isinstance(step, str):
            is_model = inner is ModelConfig
            owner = model_class(values["type"]) if is_model else inner
            field = owner.model_fields.get(step)
            inner = _section_in(field.annotation if field else None) or owner
        key = (*key, step)
        values = values[step] if present else None
    return key, owner


def _section_in(annotation: Any) -> type[Section] | None:
    """The section that a field holds, be it alone, optional or in a list."""
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return annotation
    return next(filter(None, map(_section_in, get_args(annotation))), None)


def _problem(error: ErrorDetails, key: Key, owner: type[Section]) -> str:
    kind, value = error["type"], error["input"]
    if kind == "extra_forbidden":
        return _unknown_key(key, owner)
    if kind == "missing":
        choices = get_args(owner.model_fields[str(key[-1])].annotation)
        words = [choice for choice in choices if isinstance(choice, str)]
        return f"this key is required. {suggest('', words) if words else 'Add it.'}"
    if kind == "unknown_model":
        name = value if isinstance(value, str) else value.get("type")
        if name is None:
            return f"this needs a `type`. {suggest('', MODELS)}"
        return f"{_shown(name)} is not a model. {suggest(name, MODELS)}"
    if kind == "literal_error":
        words = re.findall(r"'([^']*)'", error["ctx"]["expected"])
        return f"{_shown(value)} is not a choice here. {suggest(value, words)}"
    complaint = re.sub(r"^(Input|Value error,|String|Value) ", "", error["msg"])
    if kind in _EXPECTED:
        complaint = f"should be {_EXPECTED[kind]}"
    hint = " For no value, YAML has null." if value == "None" else ""
    return f"{_shown(value)} {complaint}.{hint}"


def _unknown_key(key: Key, owner: type[Section]) -> str:
    name = str(key[-1])
    if issubclass(owner, ModelConfig):
        [own] = get_args(owner.model_fields["type"].annotation)
        if takers := models_taking(name):
            return (
                f"{own} has no such parameter; it is for {', '.join(takers)}. Remove it from the "
                f"config or with {dotted(key)}=null; {dotted(key[:-1])}={own} removes all."
            )
        if name in _ELSEWHERE:
            return f"unknown key. Use {_ELSEWHERE[name]} instead."
    if owner is Config:
        for home, field in Config.model_fields.items():
            section = _section_in(field.annotation)
            in_a_model = section is ModelConfig and models_taking(name)
            if in_a_model or (home in TYPED_SECTIONS and section and name in section.model_fields):
                return f"unknown key. Did you mean {quote(f'{home}.{name}')}?"
    keys = [field.alias or known for known, field in owner.model_fields.items()]
    return f"unknown key. {suggest(name, keys)}"


def _shown(value: Any) -> str:
    if isinstance(value, str):
        return quote(value)
    text = json.dumps(value, default=str)
    return text if len(text) <= 60 else text[:60] + "..."
