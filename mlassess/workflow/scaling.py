"""How a forecast's models, which learn all series on one scale, give the target's own units."""

from dataclasses import dataclass

import numpy as np

from mlassess.features.arrays import Arrays
from mlassess.models.base import Outputs


@dataclass(frozen=True)
class Scaling:
    """A forecast is level + scale * (the models' weighted outputs + the weighted local ones)."""

    level: str | None  # a column; None for a loss that needs a target from 0 up
    scale: str  # a column
    local: dict[str, float]  # the weight of each column that is a scaled forecast by itself

    @property
    def columns(self) -> list[str]:
        return [*([self.level] if self.level else []), self.scale, *self.local]

    def restore(self, outputs: Outputs, table: Arrays) -> Outputs:
        """(rows, 1), from the weighted sum of the models' outputs."""
        columns = table.frame(self.columns)
        local = columns[list(self.local)].to_numpy(np.float64) @ list(self.local.values())
        level = columns[self.level].to_numpy() if self.level else 0.0
        return np.asarray(level + columns[self.scale].to_numpy() * (outputs[:, 0] + local))[:, None]
