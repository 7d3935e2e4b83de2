"""From format 2 to format 3.

A predictor's intervals and background rows take a model to work out, so `experiment/held_out.py`
adds those.
"""

from typing import Any

from mlassess.store import files

_FARTHEST = 10  # no training value lay more units than this from the mean


def migrate_document(name: str, document: dict[str, Any]) -> dict[str, Any]:
    if name == files.TRAINING:
        for column in document["profile"]["columns"].values():
            column["missing"] = column.pop("gaps")
        document["as_written"] = True
    if name in (files.PREDICTOR, files.VALIDATED):
        for pipeline in document["pipelines"]:
            _migrate_features(pipeline["features"])
    return document


def _migrate_features(features: dict[str, Any]) -> None:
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
