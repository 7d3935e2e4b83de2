"""Catching a real process at a chosen point of its work."""

import os
import time

# Python imports sitecustomize at start-up. This one makes a function of the program announce its
# nth call and then wait, so that a test can strike at that point rather than after a guessed delay.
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


def pausing(folder, function, call=1):
    """The environment that pauses a process in `function`, and the file that then appears."""
    module, name = function.rsplit(".", 1)
    folder.mkdir()
    marker = folder / "paused"
    code = _PAUSE.format(module=module, name=name, call=call, marker=str(marker))
    (folder / "sitecustomize.py").write_text(code)
    return {"PYTHONPATH": os.fspath(folder)}, marker


def start_paused(cli, *arguments, at, call=1):
    environment, marker = pausing(cli.folder / f"pause-{os.urandom(4).hex()}", at, call)
    process = cli.start(*arguments, env=environment)
    wait_until(lambda: marker.exists() or process.poll() is not None)
    assert marker.exists(), process.communicate()[1]
    return process
