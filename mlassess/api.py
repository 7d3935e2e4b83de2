"""The commands, for Python. The package's top level hands these out."""

import math
import os
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlassess.errors import UserError, quote
from mlassess.locations import locate
from mlassess.record import Comparison, Monitoring
from mlassess.store import run as stored
from mlassess.store.lookup import (
    Found,
    find_finished,
    find_model,
    find_pair,
    find_shown,
    model_run,
    runs_folder,
)
from mlassess.store.promotions import shadowing_note
from mlassess.threads import bounded_threads, usable_cpus
from mlassess.trust import trusting

if TYPE_CHECKING:
    import pandas as pd

    from mlassess.commands.predict import SavedModel
    from mlassess.experiment.new_rows import LabelledTable
    from mlassess.experiment.running import Runtime
    from mlassess.store.explanation import Explanation

PathLike = str | os.PathLike[str]
Overrides = Iterable[str] | Mapping[str, Any]
Modules = Iterable[str] | None
Row = Mapping[str, Any]

_ROWS_WORTH_THREADS = 2000


class Run(stored.SavedRun):
    """A saved run. As a mapping it is the JSON that `mlassess report --json` prints."""

    def __init__(
        self, run: stored.SavedRun, runs_dir: Path, trust: Modules = None, alias: str | None = None
    ) -> None:
        """`alias` is the name or `latest` that it was loaded by.

        Its paths are absolute, since a notebook may change its folder before the model loads.
        """
        super().__init__(run.path.absolute(), run.fields)
        self._runs_dir, self._trust, self._alias = runs_dir.absolute(), _names(trust), alias
        self._model: SavedModel | None = None
        self._loading = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets the run without its model, and loads that from the folder."""
        run = stored.SavedRun(self.path, self.fields)
        return Run, (run, self._runs_dir, self._trust, self._alias)

    def predict(
        self,
        data: "pd.DataFrame | Row | Sequence[Row]",
        *,
        probabilities: bool | None = True,
        spread: bool | None = False,
        interval: float | None = None,
        reasons: int | None = 0,
        direction: str | None = None,
        reading: Overrides | None = None,
        jobs: int | None = None,
    ) -> "pd.DataFrame":
        """The columns that `mlassess predict` writes, on the DataFrame's index.

        A mapping from columns to values is one row, and a list of them is several.

        The model is loaded once, and threads may share it. Values that training never saw raise
        a `UserWarning`. `reading` takes the command's `dataset.KEY=value` settings.
        """
        from mlassess.commands.predict import Options
        from mlassess.config.loading import load_reading

        table = _new_rows(data)
        options = Options(
            probabilities=probabilities is None or probabilities,
            spread=bool(spread),
            interval=interval,
            reasons=0 if reasons is None else reasons,
            direction=direction,
        )
        if reading:
            options = replace(options, reading=load_reading(reading))
        _check_jobs(jobs)
        jobs = jobs or (1 if len(table) < _ROWS_WORTH_THREADS else usable_cpus())
        predictions, notes = self._saved_model().frame(table, options, jobs, typed=True)
        _warn(*notes)
        return predictions

    def forecast(
        self,
        history: "pd.DataFrame | PathLike | None" = None,
        future: "pd.DataFrame | PathLike | None" = None,
        interval: float | None = None,
        *,
        reading: Overrides | None = None,
        jobs: int | None = None,
    ) -> "pd.DataFrame":
        """The next steps of every series, as `mlassess forecast` writes them."""
        from mlassess.commands.forecast import ForecastRequest, forecast_frame
        from mlassess.config.loading import load_reading

        newer, ahead = (None if one is None else _table(one) for one in (history, future))
        request = ForecastRequest(newer, ahead, interval, load_reading(reading or ()))
        with _runtime(self._runs_dir, jobs, self._trust) as runtime:
            table, notes = forecast_frame(self._model_run(), request, runtime.jobs)
        _warn(*notes)
        return table

    def evaluate(
        self,
        data: "pd.DataFrame | PathLike",
        *,
        name: str | None = None,
        reading: Overrides | None = None,
        jobs: int | None = None,
    ) -> "Run":
        """Score the model on new labelled rows and save that, as `mlassess evaluate` does."""
        from mlassess.commands.evaluate import evaluate

        with _runtime(self._runs_dir, jobs, self._trust) as runtime:
            evaluated = evaluate(self._model_run(), _source(data, reading), runtime, name)
        return Run(evaluated, self._runs_dir, self._trust)

    def monitor(
        self,
        data: "pd.DataFrame | PathLike",
        *,
        ignore: Iterable[str] | None = None,
        reading: Overrides | None = None,
        jobs: int | None = None,
    ) -> Monitoring:
        """The JSON of `mlassess monitor`. A failed gate raises nothing: see its `passed`."""
        from mlassess.commands.monitor import Monitor
        from mlassess.config.loading import load_reading

        with _runtime(self._runs_dir, jobs, self._trust) as runtime:
            monitor = Monitor(self._model_run(), runtime.jobs)
            return monitor.check(_table(data), load_reading(reading or ()), _names(ignore))

    def test(
        self, data: "pd.DataFrame | PathLike | None" = None, *, jobs: int | None = None
    ) -> "Run":
        """This run with its sealed rows scored. `data` is its table, if that has moved."""
        from mlassess.commands.test import test

        with _runtime(self._runs_dir, jobs, self._trust) as runtime:
            tested = test(self._finished_run(), None if data is None else _table(data), runtime)
        return Run(tested, self._runs_dir, self._trust)

    def explain(self, *, jobs: int | None = None) -> "Explanation":
        """The JSON of `mlassess explain`."""
        from mlassess.commands.explain import explain

        with _runtime(self._runs_dir, jobs, self._trust) as runtime:
            return explain(self._finished_run(), None, runtime)

    def export(
        self,
        path: PathLike,
        format: str = "onnx",
        *,
        interval: float | None = None,
        log: bool = False,
        force: bool = False,
        jobs: int | None = None,
    ) -> dict[str, Any]:
        """Write the model as `mlassess export` does, and give that command's JSON."""
        from mlassess.export.command import export

        with _runtime(self._runs_dir, jobs, self._trust) as runtime:
            run, place, home, trust = self._model_run(), Path(path), self._runs_dir, self._trust
            result = export(run, place, format, home, runtime.jobs, trust, interval, log, force)
        _warn(*result["warnings"])
        return result

    def _saved_model(self) -> "SavedModel":
        from mlassess.commands.predict import SavedModel

        with self._loading:
            if self._model is None:
                with trusting(self._trust):
                    self._model = SavedModel(self._model_run())
            return self._model

    def _model_run(self) -> stored.SavedRun:
        """As in the commands, a name never stands for a model that failed its gates."""
        if self.passed or self._alias is None or (self.finished and self._alias == "latest"):
            return model_run(self, self._runs_dir)
        return _with_warning(find_model(self._alias, self._runs_dir))

    def _finished_run(self) -> stored.SavedRun:
        if self.finished or self._alias is None:
            return self
        return _with_warning(find_finished(self._alias, self._runs_dir))

    def _repr_html_(self) -> str:
        """The report, as a notebook shows it."""
        from mlassess.reports.html.summary import run_summary_html

        return run_summary_html(self)


def train(
    config: PathLike | Mapping[str, Any],
    overrides: Overrides | None = None,
    *,
    data: "pd.DataFrame | PathLike | None" = None,
    model: Any = None,
    trust: Modules = None,
    runs_dir: PathLike | None = None,
    jobs: int | None = None,
) -> Run:
    """Run one experiment and save it, as `mlassess train` does.

    `config` is a YAML file, or its content as a mapping. `overrides` are `"key=value"` texts, or a
    mapping from dotted keys to values. `data` takes the place of the config's table, and `model`,
    an unfitted scikit-learn estimator or pipeline, that of its model. `trust` names the modules
    that a config's `model.class` may import. A failed gate raises nothing: see the run's `passed`.
    """
    from mlassess.commands import train as command
    from mlassess.config.loading import load_config

    if not isinstance(config, Mapping | str | os.PathLike):
        raise UserError(
            f"config: a {type(config).__name__} is no config. Give a YAML file or a mapping, and a "
            "DataFrame as data=."
        )
    trusted, replaced = _names(trust), dict[str, Any]()
    table = None if data is None else _table(data)
    if table is not None:
        replaced["dataset.path"] = locate(table) if isinstance(table, Path) else None
    if model is not None:
        from mlassess.models.estimator import Estimator
        from mlassess.models.estimator_code import packages_of

        replaced["model"] = Estimator.section_for(model)
        trusted |= packages_of(model)
    frame = None if isinstance(table, Path) else table
    home = runs_folder(runs_dir)
    with _runtime(home, jobs, trusted) as runtime:
        source = config if isinstance(config, Mapping) else Path(config)
        settings = load_config(source, overrides or (), replaced, has_frame=frame is not None)
        _warn(shadowing_note(settings.name, home))
        return Run(command.train(settings, runtime, frame), home, trusted)


def load_run(run: PathLike, *, trust: Modules = None, runs_dir: PathLike | None = None) -> Run:
    """A saved run, by its id, a unique prefix of that, its name, `latest` or its folder.

    `trust` names the modules that its model may import. A name means the newest finished run of
    that name. If it failed its gates, `predict` and `evaluate` warn and use the newest that passed.
    """
    home = runs_folder(runs_dir)
    reference = _reference(run)
    found = _with_warning(find_shown(reference, home))
    return Run(found, home, trust, reference if reference in (found.name, "latest") else None)


def compare(
    base: Run | PathLike,
    new: Run | PathLike,
    on: "pd.DataFrame | PathLike | None" = None,
    metric: str | None = None,
    margin: float | None = 0,
    *,
    require: str | None = None,
    reading: Overrides | None = None,
    trust: Modules = None,
    runs_dir: PathLike | None = None,
    jobs: int | None = None,
) -> Comparison:
    """The JSON of `mlassess compare`, whose `verdict` says whether NEW is better than BASE.

    With `on`, both saved models are scored on the rows of that table which neither has seen.
    """
    from mlassess.commands import compare as command

    margin = 0 if margin is None else margin
    if not (isinstance(margin, Real) and 0 <= float(margin) < math.inf):
        raise UserError(f"margin: {quote(margin)} should be a number from 0 up.")
    if require not in (None, "not-worse", "better"):
        raise UserError(f"require: {quote(require)} should be 'not-worse' or 'better'.")
    given = [run for run in (new, base) if isinstance(run, Run)]
    home = given[0]._runs_dir if given and runs_dir is None else runs_folder(runs_dir)
    trusted = _names(trust).union(*(run._trust for run in given))
    before, after, note = find_pair(_reference(base), _reference(new), home)
    _warn(note)
    with _runtime(home, jobs, trusted) as runtime:
        new_rows = None if on is None else (_source(on, reading), runtime)
        return command.compare(before, after, metric, float(margin), require, new_rows).result


@contextmanager
def _runtime(runs_dir: Path, jobs: int | None, trust: Iterable[str]) -> Iterator["Runtime"]:
    from mlassess.experiment.running import Runtime

    _check_jobs(jobs)
    with bounded_threads(jobs) as threads, trusting(trust):
        yield Runtime(runs_dir, threads)


def _warn(*notes: str | None) -> None:
    for note in filter(None, notes):
        warnings.warn(note, stacklevel=3)


def _with_warning(found: Found) -> stored.SavedRun:
    run, note = found
    if note:
        warnings.warn(note, stacklevel=3)
    return run


def _check_jobs(jobs: object) -> None:
    if jobs is not None and not (isinstance(jobs, Integral) and int(jobs) >= 1):
        raise UserError(f"jobs: {quote(jobs)} should be a whole number from 1 up.")


def _names(given: Iterable[str] | None) -> set[str]:
    return {given} if isinstance(given, str) else set(given or ())


def _reference(run: Run | PathLike) -> str:
    if not isinstance(run, Run | str | os.PathLike):
        raise UserError(f"a {type(run).__name__} is no run. Give a run, or its name, id or folder.")
    return os.fspath(run.path if isinstance(run, Run) else run)


def _table(data: object) -> "pd.DataFrame | Path":
    import pandas as pd

    if isinstance(data, str | os.PathLike):
        return Path(data)
    if not isinstance(data, pd.DataFrame):
        raise UserError(f"a {type(data).__name__} is no table. Give a pandas DataFrame or a path.")
    return data


def _new_rows(data: object) -> "pd.DataFrame":
    import pandas as pd

    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, str | os.PathLike):
        raise UserError(f"{data}: predict takes a DataFrame. For a file, use the command.")
    rows = [data] if isinstance(data, Mapping) else data
    if not isinstance(rows, list | tuple) or not all(isinstance(row, Mapping) for row in rows):
        raise UserError(
            f"a {type(data).__name__} of this kind is no table. Give a pandas DataFrame, a mapping "
            "from columns to values, or a list of such mappings."
        )
    if not rows:
        raise UserError("the list has no rows. Give at least one mapping from columns to values.")
    for row in rows:
        for name, value in row.items():
            if pd.api.types.is_list_like(value):
                raise UserError(
                    f"column {quote(name)}: {quote(value)} is not one value. A mapping is one row; "
                    "for several, give a list of mappings or a DataFrame."
                )
    return pd.DataFrame([dict(row) for row in rows], dtype=object)


def _source(data: object, reading: Overrides | None) -> "LabelledTable":
    from mlassess.config.loading import load_reading
    from mlassess.experiment.new_rows import LabelledTable

    return LabelledTable(_table(data), load_reading(reading or ()))
