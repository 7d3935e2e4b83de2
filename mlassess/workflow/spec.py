"""What is to be fitted."""

from dataclasses import dataclass, field, replace

from mlassess.config.model import ModelConfig
from mlassess.config.schema import Config
from mlassess.config.threshold import ThresholdRule
from mlassess.metrics import skill_metric


@dataclass(frozen=True)
class Workflow:
    """All of a config that bears on a fit, and nothing that could lead to other rows."""

    model: ModelConfig
    metric: str  # the primary one
    seed: int = 0
    log_target: bool = False
    ordered: dict[str, list[str]] = field(default_factory=dict)
    calibrate: bool = False
    threshold: ThresholdRule | None = None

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

    def with_seed(self, seed: int) -> "Workflow":
        return replace(self, seed=seed)

    def bare(self, model: ModelConfig | None = None) -> "Workflow":
        """Without the steps that follow the model; with `model` in its place, if given."""
        return replace(self, model=model or self.model, calibrate=False, threshold=None)
