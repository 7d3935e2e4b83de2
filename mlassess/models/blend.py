"""A weighted mean of other models. workflow/blending.py fits it."""

from itertools import zip_longest
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field

from mlassess.config.model import AnyModel, ModelConfig, Problems
from mlassess.config.section import NonNegative
from mlassess.metrics import Task


class Blend(ModelConfig):
    """A weighted mean of other models."""

    type: Literal["blend"]
    members: Annotated[list[AnyModel], Field(min_length=1)]
    weights: list[NonNegative] | None = Field(None, description="Left out: chosen on inner folds.")

    is_costly: ClassVar[bool] = True

    def with_defaults(self, task: Task) -> Self:
        members = [member.with_defaults(task) for member in self.members]
        return self.model_copy(update={"members": members})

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

    @property
    def blended(self) -> list[tuple[ModelConfig, float | None]]:
        return list(zip_longest(self.members, self.weights or []))
