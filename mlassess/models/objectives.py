"""A portfolio of members, cut down to those that suit the metric and `monotone`."""

from mlassess.errors import listing
from mlassess.metrics import METRICS
from mlassess.models.blend import BlendPlan
from mlassess.rows import Rows


def suited(plan: BlendPlan, rows: Rows, metric: str) -> BlendPlan:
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
