"""Fits on an existing dask.distributed cluster. Workers need mlassess, and none of your files."""

import logging
import pickle
import sys
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

import mlassess
from mlassess.config.schema import Config
from mlassess.errors import UserError, quote
from mlassess.experiment.resamples import Resamples
from mlassess.experiment.tasks import FitResult, FitTask, TaskRunner, plan_tasks, run_task
from mlassess.progress import SILENT
from mlassess.store.writing import library_versions
from mlassess.threads import one_blas_thread

_CONNECT_SECONDS = 5
_WORKER_SECONDS = 30
_POLL_SECONDS = 2


def _fit_on_worker(
    config: Config, resamples: Resamples, task: FitTask, versions: dict[str, str]
) -> FitResult:
    _require_same(versions, library_versions(), "that joined late")
    one_blas_thread()
    # One thread for each fit: a worker already runs as many fits as it has threads.
    return run_task(config, resamples, task, 1, SILENT)


def _require_same(ours: dict[str, str], theirs: dict[str, str], worker: str) -> None:
    for name, version in ours.items():
        if name != "python" and theirs.get(name) != version:
            raise UserError(
                f"--scheduler: the worker {worker} has {name} {theirs.get(name)}, and this is "
                f"{version}, so their results could differ. Install the same version on both."
            )


class DaskCluster:
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address

    def run_tasks(
        self, config: Config, resamples: Resamples, tasks: list[FitTask]
    ) -> Iterable[FitResult]:
        return self.start_on([config], resamples)(config, resamples, tasks)

    def start_on(self, configs: list[Config], resamples: Resamples) -> TaskRunner:
        """Starts on these configs' fits, which the runner then hands over in the same order."""
        queue = _Queue(self._client, configs, resamples)
        return lambda config, resamples, tasks: (self._result(queue.next_of(config)) for _ in tasks)

    def _result(self, future: Any) -> FitResult:
        from distributed import KilledWorker

        while True:
            try:
                done: FitResult = future.result(timeout=_POLL_SECONDS)
            except TimeoutError:
                self.wait_for_worker()
            except KilledWorker:
                raise UserError(
                    "--scheduler: every worker that took this fit died, perhaps out of memory. "
                    "Give the workers more, or train a smaller model."
                ) from None
            except (CancelledError, OSError) as error:
                raise self._lost("the connection was lost") from error
            else:
                return done

    def wait_for_worker(self) -> None:
        try:
            self._client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise self._lost(f"it has had no worker for {_WORKER_SECONDS} s") from None
        except Exception as error:  # a closed client raises a plain Exception
            raise self._lost("the connection was lost") from error

    def _lost(self, reason: str) -> ConnectionError:
        # No UserError: this ends a sweep, where that would only fail one trial after another.
        return ConnectionError(
            f"--scheduler {self._address}: {reason}. Start `dask scheduler` and `dask worker "
            f"{self._address}`, then run this again; finished trials are reused."
        )


class _Queue:
    """Keeps the workers busy with the fits to come, but not so far ahead that models pile up."""

    def __init__(self, client: Any, configs: list[Config], resamples: Resamples) -> None:
        self._client, self._ahead = client, 2 * sum(client.nthreads().values())
        # Held by the scheduler as a task, not scattered, so that it outlives any worker.
        self._data = client.submit(pickle.loads, pickle.dumps(resamples), key=f"data-{uuid4().hex}")
        self._waiting = deque(
            (config, task)
            for config in configs
            for task in plan_tasks(config, len(resamples.folds))
        )
        self._started: deque[tuple[Config, Any]] = deque()

    def next_of(self, config: Config) -> Any:
        """The future of its next fit."""
        while True:
            while self._waiting and len(self._started) <= self._ahead:
                owner, task = self._waiting.popleft()
                arguments = owner, self._data, task, library_versions()
                future = self._client.submit(_fit_on_worker, *arguments, key=f"fit-{uuid4().hex}")
                self._started.append((owner, future))
            owner, future = self._started.popleft()
            if owner == config:  # otherwise it is left over from a trial that failed
                return future


@contextmanager
def connected(address: str) -> Iterator[DaskCluster]:
    try:
        from distributed import Client
    except ImportError:
        raise UserError(
            '--scheduler needs the dask extra. Install it with pip install ".[dask]".'
        ) from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):  # of versions, which are checked below
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"--scheduler: cannot reach {quote(address)}: {error}. Check that `dask scheduler` "
            "runs there, and write the address as tcp://HOST:PORT."
        ) from None
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        cluster = DaskCluster(client, address)
        cluster.wait_for_worker()
        _check_workers(client)
        yield cluster


def _check_workers(client: Any) -> None:
    # Asked first, and by a call that sends no code, since code cannot cross versions of Python.
    ours = "{}.{}".format(*sys.version_info)
    for worker, versions in client.get_versions(check=False)["workers"].items():
        theirs = ".".join(versions["host"]["python"].split(".")[:2])
        _require_same({"Python": ours}, {"Python": theirs}, worker)

    def report() -> dict[str, str]:  # nested, so that it travels as code and needs no mlassess
        try:
            import mlassess
        except ImportError:
            return {"mlassess": "not installed"}
        return {"mlassess": mlassess.__version__}

    for worker, versions in client.run(report).items():
        _require_same({"mlassess": mlassess.__version__}, versions, worker)
    for worker, versions in client.run(_versions).items():
        _require_same(library_versions(), versions, worker)


def _versions() -> dict[str, str]:
    return library_versions()
