"""`promote`: give a run a name that training never moves."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, TypedDict

from mlassess.errors import UserError, quote, suggest
from mlassess.record import is_trained
from mlassess.store import files, lookup, promotions
from mlassess.store.promotions import Histories, PromotionStep, standing
from mlassess.store.run import SavedRun, read_file


class Promotion(TypedDict):
    name: str
    run: str | None  # what the name means now
    previous: str | None  # and after an undo
    history: list[PromotionStep]


def promote(reference: str, name: str, runs_dir: Path) -> Promotion:
    if not promotions.can_be_promoted(name):
        raise UserError(
            f"{quote(name)} cannot be a promoted name. Give a short one of letters, digits and "
            "- _ . @ that is not `latest` and does not start like an id."
        )
    with promotions.changing(runs_dir) as histories:
        found, passed_over = lookup.find_shown(reference, runs_dir)
        if passed_over:
            raise UserError(f"{passed_over} To promote that one, give its id.")
        _require_passed(found)
        run = lookup.model_run(found, runs_dir)
        _require_passed(run)
        _require_model(run)
        if not lookup.find_by_id(run.id, runs_dir):
            raise UserError(f"{run.path} is not in {runs_dir}. Copy it there, or give --runs-dir.")
        steps = histories.setdefault(name, [])
        if standing(steps)[-1:] != [run.id]:  # a job that is run again adds nothing to undo
            steps.append(_step("promote", run.id))
        return _state(name, histories, runs_dir)


def undo(name: str, runs_dir: Path) -> Promotion:
    """Give the name back to the run that had it before, or to none."""
    with promotions.changing(runs_dir) as histories:
        state = _state(name, histories, runs_dir)
        if state["run"] is None:
            raise UserError(f"every promotion to {quote(name)} is undone already. See --history.")
        if (previous := state["previous"]) and not lookup.find_by_id(previous, runs_dir):
            raise UserError(
                f"{quote(name)} would go back to run {previous}, which is gone from {runs_dir}. "
                "Restore it, or promote another run."
            )
        histories[name].append(_step("undo", state["run"]))
        return _state(name, histories, runs_dir)


def history(name: str, runs_dir: Path) -> Promotion:
    return _state(name, promotions.read_histories(runs_dir), runs_dir)


def _require_passed(run: SavedRun) -> None:
    if failed := [gate["rule"] for gate in run.record["gates"] if not gate["passed"]]:
        raise UserError(f"run {run.id} failed its gates: {'; '.join(failed)}. Promote another.")


def _require_model(run: SavedRun) -> None:
    if not is_trained(run.record):
        raise UserError(f"run {run.id} was made by `score` and has no model. Promote another.")
    for name in run.record["files"]:
        if name == files.PREDICTOR or "model" in name:
            read_file(run, name)  # refuses one that is missing or damaged


def _step(action: Literal["promote", "undo"], run: str) -> PromotionStep:
    return {"action": action, "run": run, "time": datetime.now(UTC).isoformat(timespec="seconds")}


def _state(name: str, histories: Histories, runs_dir: Path) -> Promotion:
    if name not in histories:
        remedy = suggest(name, histories) if histories else "Promote a run first."
        raise UserError(f"{quote(name)} has never been promoted in {runs_dir}. {remedy}")
    *_, previous, run = None, None, *standing(histories[name])
    return {"name": name, "run": run, "previous": previous, "history": histories[name]}
