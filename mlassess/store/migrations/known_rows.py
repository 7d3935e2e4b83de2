"""From format 2 to format 3: what a run keeps of its training rows."""

from typing import Any

from mlassess.store import files


def migrate(name: str, document: dict[str, Any]) -> dict[str, Any]:
    if name != files.TRAINING:
        return document
    for column in document["profile"]["columns"].values():
        column["missing"] = column.pop("gaps")
    return document | {"as_written": True}
