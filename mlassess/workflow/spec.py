"""What is to be fitted."""

from dataclasses import dataclass, field, replace

import numpy as np

from mlassess.config.model import ModelConfig
from mlassess.config.schema import Config, ThresholdRule
from mlassess.metrics import skill_metric
from mlassess.models.base import Learner


@dataclass(frozen=True)
class Workflow:
    """All of a config that bears on a fit, and nothing that could lead to other rows."""

    model: ModelConfig
    metric: str  # the first of the run's that can tell a model from a guess
    seed: int = 0
    log_target: bool = False
    ordered: dict[str, list[str]] = field(default_factory=dict)
    calibrate: bool = False
    threshold: ThresholdRule | None = None
    repeat: int = 0  # above 0, a blend keeps its inner fits and gives its members another seed

    @classmethod
    def of(cls, config: Config) -> "Workflow":
        return cls(
            model=config.model,
            metric=skill_metric(config.metrics),
            seed=config.seed,
            log_target=config.dataset.log_target,
            ordered=config.dataset.ordered,
            calibrate=config.calibrate,
            threshold=config.threshold,
        )

    @property
    def learner(self) -> Learner:
        """Its model, which must not be a blend."""
        assert isinstance(self.model, Learner)
        return self.model

    @property
    def decision_key(self) -> str | None:
        """The config's key, if any, for a step that learns from the model's inner predictions."""
        if self.calibrate:
            return "calibrate"
        return "threshold" if self.threshold and self.threshold.value is None else None

    def bare(self, model: ModelConfig | None = None) -> "Workflow":
        """Without the steps that follow the model; with `model` in its place, if given."""
        return replace(self, model=model or self.model, calibrate=False, threshold=None, repeat=0)

    def reseeded(self, repeat: int) -> "Workflow":
        """For the fit with that number among those that measure seed noise; 0 is the first."""
        if not repeat:
            return self
        return replace(self.with_drawn_seed(repeat), model=self.model.for_repeat(repeat))

    def with_drawn_seed(self, *numbers: int) -> "Workflow":
        """Drawn from its seed and `numbers`, so that it is unrelated to the next seed's draws."""
        seed = int(np.random.RandomState([self.seed, *numbers]).randint(2**31 - 1))
        return replace(self, seed=seed)
