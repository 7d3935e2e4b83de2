import os
import subprocess
import sys

import pytest

from mlassess.threads import in_threads

# Raises Ctrl-C after each call in turn that the waiting thread makes, as a signal may. That can
# leave a pool's lock held and its workers stuck, so this needs a process that ends without them.
INTERRUPTED_EVERYWHERE = """
import itertools, os, sys, time
from mlassess import threads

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
        "threads.in_threads(time.sleep, [0.005] * 4, 2, ahead=2)",
    ],
)
def test_ctrl_c_at_any_moment_frees_the_caller(call):
    program = [sys.executable, "-c", INTERRUPTED_EVERYWHERE.format(call=call)]
    done = subprocess.run(program, capture_output=True, check=True, timeout=60)
    assert int(done.stdout) > 20


def test_a_map_that_looks_ahead_takes_no_more_items_than_it_may():
    items = iter(range(10))
    results = in_threads(str, items, 2, ahead=2)
    assert next(results) == "0"
    assert next(items) == 3
    assert list(results) == list("12456789")


FIRST_CALL = """
from threadpoolctl import threadpool_info
from mlassess.threads import bounded_threads

def counts():
    return {one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas"}

with bounded_threads(1):
    import scipy.linalg
    print(counts())
print(len(counts()))
"""


@pytest.mark.slow
def test_the_blas_of_scipy_is_limited_on_the_first_call_and_freed_after_it():
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    printed = subprocess.check_output([sys.executable, "-c", FIRST_CALL], env=environment)
    assert printed.split() == [b"{1}", b"1"]
