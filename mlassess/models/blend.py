"""A weighted mean of other models. workflow/fitting.py fits it."""

from collections.abc import Iterator
from typing import Annotated, ClassVar, Literal, NamedTuple, Self

from pydantic import Field

from mlassess.config.model import AnyModel, Average, ModelConfig, Problems
from mlassess.config.section import NonNegative
from mlassess.metrics import Task
from mlassess.progress import Progress
from mlassess.rows import Rows

_FOLDS = 3


class BlendPlan(NamedTuple):
    """What a blend fits on some rows."""

    members: dict[str, ModelConfig]  # by name
    weights: list[float] | None  # with a sum of 1, or None to choose them on the inner folds
    folds: int
    in_logs: bool  # whether the members learn the target's logs
    notes: list[str]
    may_leave_out: bool = False  # a member that cannot be fitted, rather than fail
    never_negative: bool = False  # a prediction below 0 is raised to it
    geometric: bool = False  # whether the mean of probabilities is the geometric one


class Blended(ModelConfig):
    """A model made of others, which have the parameters that it lacks."""

    blended: ClassVar[bool] = True

    def plan(self, rows: Rows, n_rows: int, metric: str, log_target: bool) -> BlendPlan:
        """For fitting on `rows`, with the members sized for a table of `n_rows`."""
        raise NotImplementedError

    def parts(self) -> Iterator[tuple[tuple[str | int, ...], ModelConfig]]:
        yield from ()

    def problems(self, task: Task) -> Problems:
        yield from super().problems(task)
        for name in ("features", "half_life"):
            if getattr(self, name):
                yield (name,), f"{self.type} has none of its own. Give it to a member of a blend."


class Blend(Blended):
    """A weighted mean of other models."""

    type: Literal["blend"]
    members: Annotated[list[AnyModel], Field(min_length=1)]
    weights: list[NonNegative] | None = Field(None, description="Left out: chosen on inner folds.")

    def start_up(self, progress: Progress) -> float:
        return sum(member.start_up(progress) for member in self.members)

    def with_defaults(self, task: Task) -> Self:
        members = [member.with_defaults(task) for member in self.members]
        return self.model_copy(update={"members": members})

    def aimed_at(self, objective: str | None) -> Self:
        members = [member.aimed_at(objective) for member in self.members]
        return self.model_copy(update={"members": members})

    def parts(self) -> Iterator[tuple[tuple[str | int, ...], ModelConfig]]:
        for index, member in enumerate(self.members):
            yield from ((("members", index, *key), part) for key, part in member.parts())

    def problems(self, task: Task) -> Problems:
        yield from super().problems(task)
        if self.class_weight:
            yield ("class_weight",), "a blend has none of its own. Give it to each member."
        weights = [1.0] * len(self.members) if self.weights is None else self.weights
        if len(weights) != len(self.members) or not any(weights):
            yield ("weights",), f"give {len(self.members)}, one for each member, not all 0."
        for index, member in enumerate(self.members):
            for key, problem in member.problems(task):
                yield ("members", index, *key), problem
            if not member.gives_probabilities:
                yield ("members", index), "a blend averages probabilities. Use loss: log_loss."

    def describe(self) -> str:
        return f"blend of {', '.join(member.type for member in self.members)}"

    def for_repeat(self, repeat: int) -> Self:
        members = [member.for_repeat(repeat) for member in self.members]
        return self.model_copy(update={"members": members})

    def estimated_average(self, metric: str, log_target: bool) -> Average:
        averages = [member.estimated_average(metric, log_target) for member in self.members]
        return next((one for one in averages if one != "mean"), "mean")

    def plan(self, rows: Rows, n_rows: int, metric: str, log_target: bool) -> BlendPlan:
        types = [member.type for member in self.members]
        names = [
            f"{name}_{types[: at + 1].count(name)}" if types.count(name) > 1 else name
            for at, name in enumerate(types)
        ]
        members = dict(zip(names, self.members, strict=True))
        weights = _shares(self.weights) if self.weights else None
        return BlendPlan(members, weights, _FOLDS, log_target, [])


def _shares(weights: list[float]) -> list[float]:
    scaled = [weight / max(weights) for weight in weights]  # or their sum might overflow
    return [weight / sum(scaled) for weight in scaled]
