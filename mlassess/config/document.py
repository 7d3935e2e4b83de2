"""YAML text to plain values that remember their place, by YAML 1.2's rules.

PyYAML's own constructors follow YAML 1.1, where `Yes` is true, `010` is eight and `1e-4` is text.
So only its parser is used, which also means that no tag can build an object. ruamel.yaml would
need the same walk: it drops the spelling of `007`, makes dates, and reads `[?]` as a mapping.
"""

import copy
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from mlassess import limits
from mlassess.config.section import WrittenFloat, WrittenInt
from mlassess.errors import UserError, quote

Key = tuple[str | int, ...]

COMMAND_LINE = "command line"
TYPED_SECTIONS = ("dataset", "split", "model")  # each may be written as just its type
_PLAIN = "?"
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?[0-9][0-9_]{0,30}(?<!_)")
_FLOAT = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_TAGS = {_PLAIN, *(f"tag:yaml.org,2002:{kind}" for kind in ("str", "seq", "map"))}


class _Parser(yaml.BaseLoader):
    """Between brackets, PyYAML takes any ? for the sign of a key. Here `[Churn?, ?]` is text."""

    def peek(self, index: int = 0) -> str:
        # The scanner decides by what it peeks at, and copies text from the buffer itself.
        character: str = super().peek(index)
        return "x" if character == "?" and self.flow_level else character

    def resolve(self, kind: type, value: str, implicit: Any) -> str:
        unquoted = kind is yaml.ScalarNode and implicit[0]
        return _PLAIN if unquoted else str(super().resolve(kind, value, implicit))  # type: ignore[no-untyped-call]


def _scalar(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    number: WrittenInt | WrittenFloat
    if _INTEGER.fullmatch(text):
        number = WrittenInt(text.replace("_", ""))
    elif _FLOAT.fullmatch(text):
        number = WrittenFloat(text)
    else:
        return text
    number.text = text
    return number


def dotted(key: Key) -> str:
    return ".".join(map(str, key))


@dataclass
class Document:
    """A config before validation: its values, and where each key was written."""

    source: str
    folder: Path = field(default_factory=Path.cwd)
    values: dict[str, Any] = field(default_factory=dict)
    places: dict[Key, str] = field(default_factory=dict)
    overridden: set[str] = field(default_factory=set)

    def place(self, key: Key) -> str:
        """Where `key` stands or, if it is absent, the section that lacks it."""
        known = (key[:length] for length in range(len(key), 0, -1))
        return next((self.places[k] for k in known if k in self.places), self.source)

    def error(self, key: Key, problem: str) -> UserError:
        subject = f"{dotted(key)}: " if key else ""
        return UserError(f"{self.place(key)}: {subject}{problem}")

    def with_overrides(
        self, overrides: Iterable[tuple[str, Any]], place: str = COMMAND_LINE
    ) -> "Document":
        changed = copy.deepcopy(self)
        for name, value in overrides:
            changed._set(name, copy.deepcopy(value), place)
            changed.overridden.add(name)
        return changed

    def _set(self, name: str, value: Any, place: str) -> None:
        key: Key = ()
        container: Any = self.values
        steps = name.split(".")
        for depth, text in enumerate(steps, 1):
            step: Any = text
            if isinstance(container, list):
                if not text.isdecimal() or int(text) >= len(container):
                    raise UserError(
                        f"{place}: {quote(name)}: {dotted(key)} is a list of "
                        f"{len(container)}. Name an item by its number from 0, or replace the list."
                    )
                step = int(text)
            key = (*key, step)
            if depth == len(steps):
                container[step] = value
                break
            child = container[step] if isinstance(container, list) else container.get(step)
            if depth == 1 and step in TYPED_SECTIONS and isinstance(child, str):
                child = container[step] = {"type": child}
            elif not isinstance(child, dict | list):
                child = container[step] = {}
                self.places[key] = place
            container = child
        self.places = {k: old for k, old in self.places.items() if k[: len(key)] != key}
        self.places[key] = place


class _YamlReader:
    def __init__(self, source: str, numbered: bool) -> None:
        self.source, self.numbered = source, numbered
        self.places: dict[Key, str] = {}
        self.count = 0

    def parse(self, text: str) -> Any:
        try:
            node = yaml.compose(text, Loader=_Parser)
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark
            where = self._place(mark.line) if mark else self.source
            raise UserError(
                f"{where}: not valid YAML: {error.problem}. Check the indentation (spaces, not "
                "tabs), and put quotes around the whole of a value that holds any of "
                ": # , [ ] { } or starts with one of ` ' \" % @ & * ! ? | >."
            ) from None
        except yaml.YAMLError as error:
            raise UserError(f"{self.source}: not valid YAML: {error}. Save it as UTF-8.") from None
        except RecursionError:
            raise self._too_large(self.source) from None
        return None if node is None else self._build(node, ())

    def _place(self, line: int) -> str:
        return f"{self.source}, line {line + 1}" if self.numbered else self.source

    def _too_large(self, place: str) -> UserError:
        return UserError(
            f"{place}: with its aliases expanded, the config is past the limit of "
            f"{limits.CONFIG_VALUES:,} values or {limits.CONFIG_DEPTH} levels. Simplify it."
        )

    def _build(self, node: yaml.Node, key: Key) -> Any:
        place = self._place(node.start_mark.line)
        self.places.setdefault(key, place)
        self.count += 1
        if self.count > limits.CONFIG_VALUES or len(key) > limits.CONFIG_DEPTH:
            raise self._too_large(place)
        if node.tag not in _TAGS:
            raise UserError(f"{place}: the tag {quote(node.tag)} is not allowed. Remove it.")
        if isinstance(node, yaml.ScalarNode):
            return _scalar(node.value) if node.tag == _PLAIN else node.value
        if isinstance(node, yaml.SequenceNode):
            return [self._build(item, (*key, index)) for index, item in enumerate(node.value)]
        mapping = {}
        for name, value in node.value:
            place = self._place(name.start_mark.line)
            if not isinstance(name, yaml.ScalarNode):
                raise UserError(f"{place}: a key must be a plain name, not a list or a mapping.")
            inner = (*key, name.value)
            if name.value in mapping:
                raise UserError(
                    f"{place}: the key {quote(dotted(inner))} is repeated; it is also at "
                    f"{self.places[inner]}. Keep one of them."
                )
            self.places[inner] = place
            mapping[name.value] = self._build(value, inner)
        return mapping


def read_document(path: Path) -> Document:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(limits.CONFIG_BYTES + 1)
    except UnicodeDecodeError:
        raise UserError(f"{path}: this is not UTF-8 text. Save the config as UTF-8.") from None
    except OSError as error:
        raise UserError(
            f"{path}: cannot read the config: {error.strerror}. Check the path, or write a first "
            "config with `mlassess init --example digits`."
        ) from None
    if len(text) > limits.CONFIG_BYTES:
        raise UserError(
            f"{path}: past the limit of {limits.CONFIG_BYTES:,} characters for a config. If this "
            "is a table, write a config for it with `mlassess init FILE --target COLUMN`."
        )
    reader = _YamlReader(str(path), numbered=True)
    values = reader.parse(text)
    if not isinstance(values, dict):
        raise UserError(
            f"{path}: a config is a YAML mapping with the keys task, dataset and model. For a "
            "table, write one with `mlassess init FILE --target COLUMN`."
        )
    return Document(str(path), path.absolute().parent, values, reader.places)


def parse_value(text: str) -> Any:
    """A value typed on the command line. Only a list, mapping or quotation goes to the parser."""
    if text.lstrip()[:1] in ("[", "{", "'", '"'):
        return _YamlReader(f"{COMMAND_LINE}: {quote(text)}", numbered=False).parse(text)
    return _scalar(text.strip())


def split_override(argument: str) -> tuple[str, str]:
    name, equals, text = argument.partition("=")
    if not equals or "/" in name.split(".")[0] or not all(name.split(".")):
        raise UserError(
            f"{COMMAND_LINE}: {quote(argument)} is not an override. "
            "Write key=value, as in model.n_estimators=100. If it comes from a glob, quote that."
        )
    return name.strip(), text


def parse_overrides(arguments: Iterable[str]) -> list[tuple[str, Any]]:
    return [(name, parse_value(text)) for name, text in map(split_override, arguments)]
