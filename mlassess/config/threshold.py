"""The `threshold` section."""

from typing import Literal

from pydantic import Field

from mlassess.config.model import Problems
from mlassess.config.section import Positive, Probability, Section, Share


class Costs(Section):
    """What each kind of error costs, in any one unit. A right answer costs nothing."""

    false_positive: Positive
    false_negative: Positive


class ThresholdRule(Section):
    """The probability from which a row counts as positive. Give one key."""

    value: Probability | None = None
    maximize: Literal["f1"] | None = None
    min_precision: Share | None = Field(None, description="The best recall at this precision.")
    min_recall: Share | None = Field(None, description="The best precision at this recall.")
    costs: Costs | None = Field(None, description="The lowest expected cost.")

    def problems(self) -> Problems:
        """What is wrong beyond the type of each key, and where in the config."""
        if len(self.model_dump(exclude_none=True)) != 1:
            keys = "maximize, min_precision, min_recall and costs"
            yield ("threshold",), f"give a number, or one of {keys}."
