"""The settings that `init` chose, as commented YAML."""

import re
import textwrap
from collections.abc import Iterator
from typing import Any

from mlassess.config.section import WrittenFloat, WrittenInt

_YAML_WORDS = {"null", "true", "false", "yes", "no", "on", "off", "y", "n"}
_COMMENT_COLUMN, _WIDTH = 30, 100
_COMMENTS = {
    "task": "regression, which includes counts, or classification",
    "dataset.path": "a relative path starts at this file",
    "dataset.positive": "the class that precision and recall are about",
    "dataset.log_target": "fit on log1p, so that errors count in proportion",
    "dataset.id": "names rows in predictions; never a feature",
    "dataset.exposure": "the target is in proportion to it; never a feature",
    "dataset.drop": "not features",
    "dataset.dates": "expanded into year, month, weekday and so on",
    "dataset.categorical": "codes, even where they look like numbers",
    "dataset.text": "free text, learnt from word by word",
    "dataset.na_values": "these also mean missing",
    "dataset.as_of": "joined events count only if they come before this",
    "split.type": "random, time or none",
    "split.group": "rows that share it stay on one side; never a feature",
    "split.together": "equal rows stay on one side",
    "split.id_parts": "rows whose ids share these parts stay on one side",
    "split.neighbours": "rows that lie close together stay on one side",
    "split.file_order": "the last rows of the file are held out",
    "split.gap": "left out between training and validation",
    "split.validation": "a fraction, a row count or, by time, the first date",
    "split.test": "sealed until `mlassess test`",
    "split.folds": "one hold-out would give a noisy score",
    "split.stable": "runs stay comparable when rows are added or reordered",
    "forecast.horizon": "steps ahead",
    "forecast.series": "the columns that name a series",
    "forecast.known": "known ahead, such as a planned price; others serve only as history",
    "forecast.seasons": "in steps",
    "model": "or {type: auto, effort: quick}, scratch_forest, gradient_boosting",
    "metrics": "the first is the primary one",
    "refit": "after scoring, learn from the validation rows too",
}


def config_text(settings: dict[str, Any], reason: str | None) -> str:
    """`reason` says why the split was chosen."""
    lines = ["# Run this with `mlassess train`. Any key can be overridden there, as in seed=1."]
    for key, value in settings.items():
        lines += _section(key, value, reason if key == "split" else None)
        lines.append("")
    return "\n".join(lines)


def _section(name: str, value: object, remark: str | None) -> Iterator[str]:
    if not isinstance(value, dict) or not value:
        yield _line(name, value, _COMMENTS.get(name))
        return
    yield f"{_yaml(name)}:"
    yield from textwrap.wrap(remark or "", _WIDTH, initial_indent="  # ", subsequent_indent="  # ")
    for key, item in value.items():
        if key == "join":
            yield from ["  join:", *(f"    - {_yaml(one)}" for one in item)]
        else:
            yield _line(key, item, _COMMENTS.get(f"{name}.{key}"), indent="  ")


def _line(key: str, value: object, comment: str | None, indent: str = "") -> str:
    text = f"{indent}{_yaml(key)}: {_yaml(value)}"
    return f"{text:<{_COMMENT_COLUMN}}  # {comment}" if comment else text


def _yaml(value: object) -> str:
    """On one line, and read back unchanged by YAML 1.1 and 1.2 alike."""
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_yaml(key)}: {_yaml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, WrittenInt | WrittenFloat):
        return value.text
    if not isinstance(value, str):
        return "null" if value is None else str(value).lower()
    if re.fullmatch(r"(\.*/|[A-Za-z_])[\w./-]*", value, re.A) and value.lower() not in _YAML_WORDS:
        return value
    escaped = (c if c.isprintable() and c not in '"\\' else _escape(c) for c in value)
    return f'"{"".join(escaped)}"'


def _escape(character: str) -> str:
    short = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t"}
    return short.get(character, f"\\U{ord(character):08x}")
