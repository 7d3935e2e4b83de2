"""`auto`: a blend of a small fixed portfolio, sized to the table. docs/auto.md gives the method."""

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from mlassess.config.model import Average, ModelConfig, model_class
from mlassess.errors import listing
from mlassess.features.recipes import MANY_VALUES
from mlassess.metrics import METRICS
from mlassess.models.blend import Blended, BlendPlan
from mlassess.models.boosted import lightgbm
from mlassess.progress import Progress
from mlassess.rows import Rows

Parameters = dict[str, Any]


class Effort(NamedTuple):
    """Work is counted in seconds of one core of a notional machine. No clock is ever read."""

    work: float  # for one fit on 20,000 rows
    folds: tuple[int, int, int]  # inner folds of a small table, of a middling one, of a large one
    learning_rate: float  # where the work allows


_EFFORTS = {
    "quick": Effort(3.0, (2, 1, 1), 0.1),
    "standard": Effort(16.0, (5, 3, 1), 0.05),
    "thorough": Effort(110.0, (8, 5, 2), 0.025),
}
_SMALL, _USUAL, _LARGE = 2_000, 20_000, 30_000
_FEWEST_ROUNDS = 20
_HALF_LIFE = 0.3
_SMALL_AND_RANDOM = {
    "max_leaf_nodes": 16,
    "min_samples_leaf": 3,
    "colsample_bytree": 1.0,
    "max_features": 0.5,
    "l2_regularization": 1.0,
    "max_bins": 255,
}

# Seconds of the notional machine. They only divide the work, so their ratios matter most.
_A_LEAF, _A_LEAF_AND_COLUMN = 6e-6, 1e-6  # finding one split in boosting
_A_ROW, _A_ROW_AND_COLUMN = 4e-8, 2.6e-9  # filling one tree's histograms
_A_PAIR, _A_PAIR_AND_COLUMN = 8e-9, 4e-11  # the kernel between two rows
_A_FACTOR_STEP, _A_PRODUCT_STEP = 1.5e-11, 2.3e-11  # of a Cholesky factor; of a matrix product
_A_LINEAR_ENTRY = 1e-7  # all of the solver's passes over one number


class Auto(Blended):
    """A blend of boosted trees, a linear model and a Gaussian process, chosen on inner folds."""

    type: Literal["auto"]
    effort: Literal["quick", "standard", "thorough"] = "standard"

    def start_up(self, progress: Progress) -> float:
        lightgbm()
        return 0.0

    def describe(self) -> str:
        return f"auto, {self.effort} effort"

    def estimated_average(self, metric: str, log_target: bool) -> Average:
        if METRICS[metric].takes_absolute_errors:
            return "median"
        return super().estimated_average(metric, log_target or METRICS[metric].takes_logs)

    def plan(self, rows: Rows, n_rows: int, metric: str, log_target: bool) -> BlendPlan:
        size = _Size.of(rows, n_rows, _EFFORTS[self.effort])
        common: Parameters = {}
        if rows.classes and (self.class_weight or METRICS[metric].balances_classes):
            common["class_weight"] = "balanced"
        loss = "absolute_error" if METRICS[metric].takes_absolute_errors else None
        in_logs = log_target or METRICS[metric].takes_logs
        if METRICS[metric].divides_by_truth and rows.target.min() >= 1:
            in_logs = True

        sections = _portfolio(self.effort, size, loss)
        members: dict[str, ModelConfig] = {}
        notes = []
        for name, section in sections.items():
            if section is None:
                notes.append(
                    f"The member {name} is left out: with {size.trees:,} trees a round and "
                    f"{size.columns:,} columns it needs more than {self.effort} effort."
                )
            else:
                model = model_class(section["type"]).model_validate(section | common)
                members[name] = model.with_defaults(
                    "classification" if rows.classes else "regression"
                )
        plan = BlendPlan(
            members=members,
            weights=None,
            folds=size.folds,
            in_logs=in_logs,
            notes=notes,
            may_leave_out=True,
            never_negative=not rows.classes and bool(rows.target.min() >= 0),
            geometric=metric == "log_loss" or (size.classes > 2 and metric != "brier"),
        )
        return _suited(plan, rows, metric)


def _suited(plan: BlendPlan, rows: Rows, metric: str) -> BlendPlan:
    """Each member gets the metric's own loss, if it has one. Those that lack it are left out."""
    members, notes, objective = plan.members, list(plan.notes), METRICS[metric].objective
    needs_logs = METRICS[metric].needs_amounts
    # Counts must not be logged twice, and a target of nothing but 0 has no logarithm.
    if (
        objective
        and not rows.classes
        and not (needs_logs and (plan.in_logs or not rows.target.any()))
    ):
        members = {
            name: model.model_copy(update={"loss": objective})
            for name, model in members.items()
            if objective in model.objectives
        }
        for name, model in members.items():
            if needs_logs and model.recipe.trend:
                members[name] = model.model_copy(update={"trend": False})
    if rows.monotone:
        if unable := [name for name, model in members.items() if not model.keeps_monotone]:
            notes.append(f"Members that cannot keep monotone are left out: {listing(unable)}.")
        members = {name: model for name, model in members.items() if name not in unable}
        notes.append(
            "To keep monotone, no added feature (a cross, a ratio or a target encoding) uses "
            f"{listing(rows.monotone)}."
        )
    return plan._replace(members=members, notes=notes)


@dataclass(frozen=True)
class _Size:
    """All that the plan knows of the rows."""

    rows: int
    columns: int  # with a date counted as its parts, and a text as its summary
    categories: int
    wide_categories: int
    classes: int
    by_time: bool
    are_independent: bool  # neither by time nor in groups, so new rows have close neighbours
    are_images: bool
    effort: Effort

    @classmethod
    def of(cls, rows: Rows, n_rows: int, effort: Effort) -> "_Size":
        kinds = [dtype.kind for dtype in rows.columns.dtypes]
        categories = rows.columns.select_dtypes("category").drop(
            columns=[*rows.text], errors="ignore"
        )
        return cls(
            rows=n_rows,
            columns=len(kinds) + 12 * kinds.count("M") + 16 * len(rows.text),
            categories=kinds.count("O"),
            wide_categories=int((categories.nunique() > MANY_VALUES).sum()),
            classes=len(np.unique(rows.target)) if rows.classes else 0,
            by_time=rows.times is not None,
            are_independent=rows.times is None and rows.groups is None,
            are_images=bool(rows.full_scale),
            effort=effort,
        )

    @property
    def trees(self) -> int:
        """In one round of boosting."""
        return self.classes if self.classes > 2 else 1

    @property
    def features(self) -> Parameters:
        """What every member is given."""
        return {"ages": True, "holidays": self.by_time}

    @property
    def scale(self) -> int:
        """0 for a small table, 1 for a middling one, 2 for a large one."""
        return (self.rows > _SMALL) + (self.rows > _LARGE)

    @property
    def folds(self) -> int:
        count = self.effort.folds[self.scale]
        return min(count, 3) if self.by_time else count

    @property
    def work(self) -> float:
        """What all the members together may spend in one fit on all the rows."""
        share = self.rows / _USUAL
        total = self.effort.work * (max(share, 0.05) ** 0.35 if share < 1 else share**0.6)
        on_folds = max(1, self.folds - 1)  # k folds cost about k - 1 fits on all the rows
        return float(total) / (on_folds + 1)


def _portfolio(effort: str, size: _Size, loss: str | None) -> dict[str, Parameters | None]:
    """Each member's `model` section, the slowest first; None if the work cannot pay for it."""
    recent: Parameters = {"half_life": _HALF_LIFE} if size.by_time else {}
    leaves = 31 * 2 ** int(np.clip(math.log(size.rows / 10_000, 4), 0, 2))
    features = size.features | {"tallies": True}
    deep = {"max_leaf_nodes": leaves, "min_samples_leaf": 10, "features": features}
    encoded: Parameters = {
        "max_leaf_nodes": leaves // 3,
        "min_samples_leaf": 5,
        "colsample_bytree": 0.3,
        "subsample": 0.7,
        "l2_regularization": 3.0,
        "features": features | {"target_encoding": True, "crosses": 6},
    }
    if size.by_time:
        encoded["half_life"] = 0.75
    else:  # the ratios of columns that drift would leave their range
        encoded["features"]["ratios"] = 6
    if size.are_independent:
        encoded["features"] |= {"deep_crosses": 16, "counts": True}
        if size.wide_categories > 1:  # no splits on sets of their levels, which overfit
            encoded["min_data_per_group"] = size.rows
    random = deep | {"extra_trees": True, "min_samples_leaf": 5}

    boosters: dict[str, Parameters] = {}
    follows_trend = size.by_time and not size.classes
    if follows_trend:
        boosters["trend_boosting"] = random | recent | {"trend": True}
    if size.by_time and (effort != "quick" or not follows_trend):
        undated = {"features": features | {"calendar": False}}
        boosters["recent_boosting"] = deep | recent | undated
    if not size.by_time or effort == "thorough":
        boosters["boosting"] = deep
    if not size.are_images and (effort != "quick" or size.by_time):
        boosters["encoded_boosting"] = encoded
    if effort == "thorough" and not follows_trend:
        boosters["random_boosting"] = random
    if effort == "thorough" and size.are_independent and not size.are_images:
        # Small tables gain from more bias, and larger ones from finer detail.
        if size.scale:
            boosters["deep_boosting"] = encoded | {"max_leaf_nodes": 3 * leaves}
        else:
            boosters["shallow_boosting"] = deep | {"max_leaf_nodes": 5, "subsample": 0.7}

    # Trees gain the most from many rows, so on a large table they get more of the work.
    smooth_work = 0.4 * size.work * min(1, 2 * _LARGE / size.rows) ** 0.5
    each = (size.work - smooth_work) / len(boosters)
    if effort != "quick" and not size.scale and size.are_independent and not size.are_images:
        # Random thresholds smooth the steps of a few rows, and cost little there.
        boosters["random_boosting"] = random | _SMALL_AND_RANDOM
    members = {name: _boosting(one | {"loss": loss}, size, each) for name, one in boosters.items()}
    spare = each * list(members.values()).count(None)
    has_two = effort == "thorough" and not size.by_time and not size.are_images
    process = _gaussian_process(size, 0.65 * smooth_work / (1 + has_two) + spare)
    linear = _linear(size, 0.35 * smooth_work) | recent
    if has_two:  # a kernel is learnt with much chance in it
        members["encoded_process"] = process | {"features": size.features | {"crosses": 6}}
    return members | {"gaussian_process": process, "linear": linear}


def _boosting(section: Parameters, size: _Size, work: float) -> Parameters | None:
    """With as many rounds as `work` pays for, and a learning rate that gets there in them."""
    columns = size.columns
    if section["features"].get("target_encoding"):
        columns += (size.categories + 6) * min(size.trees, 8) + 30
    share = section.get("colsample_bytree", 0.5)
    share = round(max(0.05, min(share, 60 / columns)), 2) if columns > 3 else 1.0
    leaves = min(section["max_leaf_nodes"], size.rows / section["min_samples_leaf"])
    seconds_a_leaf = _A_LEAF + _A_LEAF_AND_COLUMN * share * columns
    out_of_cache = max(1, size.rows / _USUAL) ** 0.25
    seconds_a_row = _A_ROW + _A_ROW_AND_COLUMN * share * columns * out_of_cache
    rounds = int(work / size.trees / (leaves * seconds_a_leaf + size.rows * seconds_a_row))
    if rounds < _FEWEST_ROUNDS:
        return None
    rounds = min(rounds, int(100 / size.effort.learning_rate))
    rate = float(np.clip(20 / rounds, size.effort.learning_rate, 0.25))
    return {
        "type": "gradient_boosting",
        "early_stopping": True,
        "n_estimators": rounds,
        "learning_rate": round(rate, 3),
        "max_bins": (63, 127, 255)[size.scale],
        "min_data_per_group": int(np.clip(size.rows // 50, 1, 10)),
        "cat_smooth": float(np.clip(size.rows // 50, 1, 20)),
        "l2_regularization": 1.0 if size.classes > 2 else 0.0,
        **section,
        "colsample_bytree": share,
        "min_samples_leaf": int(np.clip(size.rows // 20, 1, section["min_samples_leaf"])),
    }


def _gaussian_process(size: _Size, work: float) -> Parameters:
    """Exact if `work` pays for that; else with as many centres as it pays for."""
    width = size.columns + 5 * size.categories + size.trees
    rows = min(size.rows, int(np.clip(30_000 * work, 8_000, 100_000)))
    seconds_a_pair = _A_PAIR + _A_PAIR_AND_COLUMN * width

    def seconds(centres: int) -> float:
        exact = centres**2 * seconds_a_pair + _A_FACTOR_STEP * centres**3
        if size.by_time:
            return 1.5 * exact
        if centres == rows:  # the exact model is the better by far, so it may cost twice as much
            return exact / 2
        checked = 6_000 if size.classes else 0
        sums = _A_PRODUCT_STEP * centres**2 * (rows + centres + checked)
        return rows * centres * seconds_a_pair + sums

    most = min(6_000, 3_000_000 // width)  # bounds the saved model
    choices = [rows] * (rows <= most) + list(range(min(most, rows) // 100 * 100, 200, -100))
    centres = next((count for count in choices if seconds(count) <= 0.7 * work), min(rows, 200))
    has_experts = size.are_independent and not size.are_images and centres < rows
    if has_experts:  # they do more with the work than the last centres would
        centres = max(min(centres, 200), centres // 2)
    section: Parameters = {
        "type": "gaussian_process",
        "n_neighbors": 800 if has_experts else 0,
        "mixing": not size.by_time and not size.are_images,
        "n_centers": centres,
        "batch_size": int(np.clip(520 * (work / (0.8 + width / 500)) ** 0.3, 200, 1000)),
        "max_rows": rows if rows < size.rows else None,
        "features": size.features,
    }
    if size.by_time:  # the few rows that it can hold do the most good if they are recent
        half_life = round(float(np.clip(centres / rows / 2, 0.02, 0.5)), 2)
        section |= {"approximation": "subset", "half_life": half_life}
    return section


def _linear(size: _Size, work: float) -> Parameters:
    """On as many of the rows as `work` pays for."""
    entries = size.columns * (5 if size.columns < 200 else 1) + 10  # of a row of its matrix
    rows = max(
        int(work / (_A_LINEAR_ENTRY * entries * math.sqrt(size.trees))), 5_000, 10 * size.classes
    )
    return {
        "type": "linear",
        "max_rows": rows if rows < size.rows else None,
        "features": size.features | {"crosses": 8, "deep_crosses": 16 * size.are_independent},
    }
