"""From format 1 to format 2."""

import json
from collections.abc import Callable
from typing import Any

from mlassess.store import files

_FEATURES = "features.json"


def migrate_record(record: dict[str, Any]) -> dict[str, Any]:
    """Its model learnt from the rows that it calls `train`."""
    rows = record.get("rows")
    if not isinstance(rows, dict) or not rows.get("train"):
        return record
    return {**record, "rows": {**rows, "fitted": rows["train"]}}


def stored_name(name: str) -> str:
    """The file that holds what `name` does today."""
    return _FEATURES if name == files.PREDICTOR else name


def migrate_document(name: str, read: Callable[[str], bytes], stored: list[str]) -> bytes:
    """Today's document `name`, from a run whose files are `stored`. ValueError if it is damaged."""
    content = read(stored_name(name))
    if name != files.PREDICTOR:
        return content
    try:
        return json.dumps(_predictor(json.loads(content), stored)).encode()
    except (KeyError, TypeError, RecursionError) as error:
        raise ValueError(f"it lacks {error}") from None


def _predictor(old: dict[str, Any], stored: list[str]) -> dict[str, Any]:
    pipeline = {
        "model_type": old["model_type"],
        "features": _features(old["features"]),
        "target": old["target"],
        "files": {name: name for name in stored if name.startswith("model.")},
    }
    return {
        "pipelines": [pipeline],
        "weights": [1.0],
        "in_logs": old["target"]["log"],
        "are_scores": old["are_scores"],
        "threshold": old["threshold"],
        "layout": old["layout"],
    }


def _features(old: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had no tags, and told kinds apart by their fields."""
    if "encoders" not in old:
        return {**old, "kind": "pixels"}
    encoders = []
    for encoder in old["encoders"]:
        kind = "categories" if "levels" in encoder else "dates" if "parts" in encoder else "numbers"
        encoders.append({**encoder, "kind": kind})
    return {**old, "encoders": encoders, "kind": "columns"}
