"""A run of an earlier format in today's forms. It is migrated as it is read, never rewritten."""

import json
from collections.abc import Iterable
from typing import Any

from mlassess.store import files

_FARTHEST = 10  # in format 1, no training value lay more units than this from the mean


def migrate_record(record: dict[str, Any]) -> dict[str, Any]:
    """In format 1, the model learnt from the rows that the record calls `train`."""
    rows = record.get("rows")
    if record.get("format") != 1 or not isinstance(rows, dict) or not rows.get("train"):
        return record
    return {**record, "rows": {**rows, "fitted": rows["train"]}}


def stored_name(version: int, name: str) -> str:
    """The file that holds what `name` does today."""
    return "features.json" if version == 1 and name == files.PREDICTOR else name


def migrate_document(version: int, name: str, content: bytes, stored: Iterable[str]) -> bytes:
    """Today's document `name`, from a run whose files are `stored`. ValueError if it is damaged."""
    try:
        document = json.loads(content)
        if version == 1 and name == files.PREDICTOR:
            document = _predictor_to_format_2(document, stored)
        to_format_3(name, document)
    except (KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(f"it lacks {error}") from None
    return json.dumps(document).encode()


def _predictor_to_format_2(old: dict[str, Any], stored: Iterable[str]) -> dict[str, Any]:
    pipeline = {
        "model_type": old["model_type"],
        "features": _features_to_format_2(old["features"]),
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


def _features_to_format_2(old: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had no tags, and told kinds apart by their fields."""
    if "encoders" not in old:
        return {**old, "kind": "pixels"}
    encoders = []
    for encoder in old["encoders"]:
        kind = "categories" if "levels" in encoder else "dates" if "parts" in encoder else "numbers"
        encoders.append({**encoder, "kind": kind})
    return {**old, "encoders": encoders, "kind": "columns"}


def to_format_3(name: str, document: dict[str, Any]) -> None:
    """Change a document of format 2 in place.

    A predictor's intervals and background rows take a model to work out, so
    `experiment/held_out.py` adds those.
    """
    if name == files.TRAINING:
        for column in document["profile"]["columns"].values():
            column["missing"] = column.pop("gaps")
        document["as_written"] = True
    if name in (files.PREDICTOR, files.VALIDATED):
        for pipeline in document["pipelines"]:
            _features_to_format_3(pipeline["features"])


def _features_to_format_3(features: dict[str, Any]) -> None:
    encoders = features.get("plain", features).get("encoders", [])
    for encoder in [*encoders, *features.get("blocks", [])]:
        if "keeps_gaps" in encoder:
            encoder["keeps_missing"] = encoder.pop("keeps_gaps")
        words = encoder.get("words", encoder)  # a summary of text holds its own
        if words["kind"] == "words":
            words["tokenizer"] = "letters"  # which end at a combining mark
    for encoder in features.get("encoders", []):
        scales = [encoder["scale"]] if "scale" in encoder else []
        for scale in [*scales, *encoder.get("parts", {}).values()]:
            _add_range(scale)


def _add_range(scale: dict[str, Any]) -> None:
    """A scale that began in format 1 has no training range to bound its trend."""
    reach = _FARTHEST * scale["unit"]
    scale.setdefault("span", [scale["mean"] - reach, scale["mean"] + reach])
    scale.setdefault("factor", 1.0)
