"""How the kernels are compiled and cached."""

import hashlib
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.core import event
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# In numba, int(x) keeps x's width and sign. This converts, and reads as a plain int to mypy.
int64 = cast(Callable[[Any], int], np.int64)

# Python allocates every array, so the kernels can do without numba's reference counting (_nrt),
# which would cost two atomic operations per array per call.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_SOURCE_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:12]


def kernel(function: Function) -> Function:
    """Compile, on first use, a function that Python calls, and keep the machine code on disk."""
    # numba names a cache file after the function, and notices edits in that function's file only.
    function.__qualname__ += f"_{_SOURCE_DIGEST}"
    try:
        return cast(Function, njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        return cast(Function, njit(**_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compile a function into the kernels that call it. Python cannot call the result."""
    options: dict[str, Any] = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    return cast(Function, njit(**options)(function))


def pasted(function: Function) -> Function:
    """As `inlined`, for a function with one caller that mostly calls others.

    numba would compile all that it calls once more for it; pasted into the caller, it is quicker.
    """
    return cast(Function, njit(inline="always", **_OPTIONS)(function))


def read_only(array: Array) -> Array:
    """A view that cannot be written: numba would compile once for each kind of argument."""
    view = array.view()
    view.flags.writeable = False
    return view


def time_compilation(first_use: Callable[[], object], announce: Callable[[], None] | None) -> float:
    """Run `first_use`; if that compiles, announce it beforehand and return the seconds it took."""
    listener = _FirstCompilation(announce)
    with event.install_listener("numba:compile", listener):
        first_use()
    return 0.0 if listener.started is None else time.perf_counter() - listener.started


class _FirstCompilation(event.Listener):
    def __init__(self, announce: Callable[[], None] | None) -> None:
        self.announce = announce
        self.thread = threading.get_ident()
        self.started: float | None = None

    def on_start(self, _: object) -> None:
        if self.started is None and threading.get_ident() == self.thread:
            self.started = time.perf_counter()
            if self.announce:
                self.announce()

    def on_end(self, _: object) -> None:
        pass
