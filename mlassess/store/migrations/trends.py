"""From format 2 to format 3: every number has a training range, which bounds its trend."""

from typing import Any

from mlassess.store import files

_FARTHEST = 10  # no training value lay more units than this from the mean


def migrate(name: str, document: dict[str, Any]) -> dict[str, Any]:
    if name in (files.PREDICTOR, files.VALIDATED):
        for pipeline in document["pipelines"]:
            for encoder in pipeline["features"].get("encoders", []):
                scales = [encoder["scale"]] if "scale" in encoder else []
                for scale in [*scales, *encoder.get("parts", {}).values()]:
                    _complete(scale)
    return document


def _complete(scale: dict[str, Any]) -> None:
    """A scale that began in format 1 has no range."""
    reach = _FARTHEST * scale["unit"]
    scale.setdefault("span", [scale["mean"] - reach, scale["mean"] + reach])
    scale.setdefault("factor", 1.0)
