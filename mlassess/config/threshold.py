"""The `threshold` section."""

from typing import Literal

from mlassess.config.section import Probability, Section, Share


class ThresholdRule(Section):
    """The probability from which a row counts as positive. Give one key."""

    value: Probability | None = None
    maximize: Literal["f1"] | None = None
    min_precision: Share | None = None
    min_recall: Share | None = None
