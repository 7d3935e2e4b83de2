"""Running the real command, in a process of its own."""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]
PROGRAM = str(Path(sys.executable).with_name("mlassess"))

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.command", "tests.preloaded"])


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout, parse_constant=lambda word: 1 / 0)

    @property
    def text(self):
        """stdout with its line wrapping undone."""
        return " ".join(self.stdout.split())


def _run_main(arguments, folder, environment, capture, first):
    from mlassess.cli import main

    exec(first, {})
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for descriptor in (1, 2):
        os.dup2(os.open(f"{capture}/{descriptor}", os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = ["mlassess", *arguments]
    main()


class Running:
    """A command that has been started. `first` is Python that its process runs beforehand."""

    def __init__(self, arguments, folder, environment, first):
        self.capture = tempfile.TemporaryDirectory()
        call = ([*map(str, arguments)], folder, environment, self.capture.name, first)
        self.process = _FORKS.Process(target=_run_main, args=call, daemon=True)
        self.process.start()

    def send(self, number):
        os.kill(self.process.pid, number)

    def result(self):
        self.process.join(300)
        self.process.kill()
        with self.capture as capture:
            return Result(self.process.exitcode, *(Path(capture, n).read_text() for n in "12"))


class Command:
    """`mlassess`, run in one folder, with its runs in that folder's `runs`."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.environment = {k: v for k, v in os.environ.items() if k != "MLASSESS_RUNS"}
        self.environment["PATH"] = f"{Path(PROGRAM).parent}{os.pathsep}{os.environ['PATH']}"

    def __call__(self, *arguments, status=0, env=None):
        """Run it and check the exit status, unless `status` is None."""
        result = self.fork(*arguments, env=env).result()
        assert status in (None, result.status), f"exit {result.status}\n{result.stderr}"
        return result

    def fork(self, *arguments, env=None, first=""):
        return Running(arguments, self.folder, {**self.environment, **(env or {})}, first)

    def json(self, *arguments, **options):
        return self(*arguments, "--json", **options).json

    def refusal(self, *arguments, **options):
        """The one message of a command that must exit 2."""
        result = self(*arguments, status=2, **options)
        assert "Traceback" not in result.stderr
        return result.stderr

    def start(self, *arguments, env=None, **options):
        """The installed program, started from nothing, for tests of the process itself."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        environment = {**self.environment, **(env or {})}
        command = [PROGRAM, *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.folder, env=environment, **options)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path
