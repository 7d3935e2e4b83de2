"""From format 2 to format 3: the names in a predictor.

Its intervals and background rows take a model to work out, so `experiment/held_out.py` adds those.
"""

from typing import Any

from mlassess.store import files


def migrate(name: str, document: dict[str, Any]) -> dict[str, Any]:
    if name in (files.PREDICTOR, files.VALIDATED):
        for pipeline in document["pipelines"]:
            features = pipeline["features"]
            encoders = features.get("plain", features).get("encoders", [])
            for encoder in [*encoders, *features.get("blocks", [])]:
                if "keeps_gaps" in encoder:
                    encoder["keeps_missing"] = encoder.pop("keeps_gaps")
    return document
