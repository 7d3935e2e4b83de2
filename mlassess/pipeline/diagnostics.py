"""What the HTML report draws that cannot be worked out from the saved predictions."""

from dataclasses import asdict
from typing import Any

from mlassess.pipeline.outcome import Outcome


def diagnose(outcome: Outcome) -> dict[str, Any]:
    image = outcome.problem.data.image
    return {"image": asdict(image)} if image else {}
