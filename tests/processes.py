"""Catching a real process at a chosen point of its work."""

import os
import time

# Makes a function of the program announce its nth call and then wait, so that a test can strike at
# that point rather than after a guessed delay.
_PAUSE = """
import importlib, itertools, pathlib, time
module = importlib.import_module({module!r})
original, calls = getattr(module, {name!r}), itertools.count(1)
def paused(*arguments, **options):
    if next(calls) == {call}:
        pathlib.Path({marker!r}).touch()
        time.sleep(120)
    return original(*arguments, **options)
setattr(module, {name!r}, paused)
"""


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def _pause_code(function, call, marker):
    module, name = function.rsplit(".", 1)
    return _PAUSE.format(module=module, name=name, call=call, marker=str(marker))


def pausing(folder, function):
    """The environment that pauses any Python in `function`, and the file that then appears."""
    folder.mkdir()
    marker = folder / "paused"
    (folder / "sitecustomize.py").write_text(_pause_code(function, 1, marker))
    return {"PYTHONPATH": os.fspath(folder)}, marker


def start_paused(cli, *arguments, at, call=1):
    marker = cli.folder / f"paused-{os.urandom(4).hex()}"
    running = cli.fork(*arguments, first=_pause_code(at, call, marker))
    wait_until(lambda: marker.exists() or not running.process.is_alive())
    assert marker.exists(), running.result().stderr
    return running
