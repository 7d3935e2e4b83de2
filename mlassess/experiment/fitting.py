"""The former name of `tasks`."""

from mlassess.experiment.tasks import FitTask, run_task, trained_task

__all__ = ["FitTask", "run_task", "trained_task"]
