"""From format 2 to format 3: a text encoder names the way in which it splits words."""

from typing import Any


def migrate(name: str, document: dict[str, Any]) -> dict[str, Any]:
    _name_tokenizer(document)
    return document


def _name_tokenizer(part: object) -> None:
    """Format 2 ended a word at a combining mark."""
    if isinstance(part, dict):
        if part.get("kind") == "words" and "hashes" in part:
            part["tokenizer"] = "letters"
        part = list(part.values())
    for inner in part if isinstance(part, list) else ():
        if isinstance(inner, dict | list):
            _name_tokenizer(inner)
