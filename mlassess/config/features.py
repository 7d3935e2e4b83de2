"""`model.features`: what is made of the columns, beyond the plain encoding of each."""

from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from mlassess.config.section import Section

# trees: codes and raw numbers. one_hot: scaled numbers and indicators, sparse. splines: the same
# with curves. distances: few dense columns of like size. table: the columns as they are.
Form = Literal["trees", "one_hot", "splines", "distances", "table"]


class FeatureSettings(Section):
    """Features to add for this model. Each is fitted on its training rows alone."""

    target_encoding: bool = Field(
        False, description="The mean target of each category and whole-number code, cross-fitted."
    )
    crosses: Annotated[int, Field(ge=0, le=60)] = Field(
        0, description="At most this many pairs of columns, each pair taken as one category."
    )
    deep_crosses: Annotated[int, Field(ge=0, le=30)] = Field(
        0, description="At most this many crosses of three to five columns."
    )
    counts: bool = Field(
        False, description="For trees: categories of many levels in all pairs, with their counts."
    )
    tallies: bool = Field(
        False, description="For trees: each level's count along a run of like categories."
    )
    ratios: Annotated[int, Field(ge=0, le=20)] = Field(
        0, description="Ratios and products of this many columns of numbers, two at a time."
    )
    ages: bool = Field(False, description="The row's date or year, minus each other date or year.")
    holidays: bool = Field(
        False, description="By time: how far each day of the year lies from the days around it."
    )
    splines: Annotated[int, Field(ge=0, le=100)] | None = Field(
        None, description="For sgd and linear: the straight pieces of each number's curve."
    )
    calendar: bool = Field(
        True, description="False: of the time that orders the rows, keep weekday and hour alone."
    )


class Recipe(NamedTuple):
    """All that decides a model's features, apart from the rows."""

    form: Form
    settings: FeatureSettings
    native_missing: bool = False  # a missing number stays NaN, for the model to handle
    centred: bool = False  # numbers have their median taken off
    trend: bool = False  # the last column is a linear model's prediction, standardised
