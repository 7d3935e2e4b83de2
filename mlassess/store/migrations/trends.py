"""From format 2 to format 3: trends."""

from typing import Any


def migrate(name: str, document: dict[str, Any]) -> dict[str, Any]:
    return document
