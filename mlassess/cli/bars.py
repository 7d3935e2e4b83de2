"""Progress bars."""

from rich import progress
from rich.console import Console
from rich.text import Text

from mlassess.progress import Progress
from mlassess.reports.text import printable


def display_on(console: Console) -> progress.Progress:
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left"),
        console=console,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
        speed_estimate_period=24 * 3600,  # a trial can outlast the default half minute
    )


class Bars(Progress):
    def __init__(self, display: progress.Progress) -> None:
        self._display = display
        self._tasks: dict[str, progress.TaskID] = {}

    def update(self, label: str, done: int, total: int) -> None:
        if label not in self._tasks:
            self._tasks[label] = self._display.add_task(printable(label), total=total)
        self._display.update(self._tasks[label], completed=done, total=total)
        if done >= total:
            self._display.remove_task(self._tasks.pop(label))

    def note(self, message: str) -> None:
        self._display.console.print(Text(printable(message)))
