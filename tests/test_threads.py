import subprocess
import sys

import pytest

# Raises Ctrl-C after each call in turn that the waiting thread makes, as a signal may. That can
# leave a pool's lock held and its workers stuck, so this needs a process that ends without them.
INTERRUPTED_EVERYWHERE = """
import itertools, os, sys, time, pyarrow
from mlassess import threads
from mlassess.forest.threads import map_in_threads
from mlassess.reading import source

pyarrow.set_cpu_count(2)
for moment in itertools.count():
    calls = itertools.count()

    def interrupt(frame, event, function):
        if event == "c_return" and next(calls) == moment:
            raise KeyboardInterrupt

    try:
        sys.setprofile(interrupt)
        list({call})
    except (KeyboardInterrupt, RuntimeError):  # a lock's own clean-up may fail in turn
        continue
    finally:
        sys.setprofile(None)
    print(moment, flush=True)
    os._exit(0)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "call",
    [
        "threads.in_threads(time.sleep, [0.005] * 4, 2)",
        "source.in_threads(time.sleep, [0.005] * 4)",
        "map_in_threads(time.sleep, [0.005] * 4, 2)",
    ],
)
def test_ctrl_c_at_any_moment_frees_the_caller(call):
    program = [sys.executable, "-c", INTERRUPTED_EVERYWHERE.format(call=call)]
    done = subprocess.run(program, capture_output=True, check=True, timeout=60)
    assert int(done.stdout) > 20
