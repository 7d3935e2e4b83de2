"""Calling the kernels as machine code, without waiting for numba.

A kernel is written as plain Python. `compiler.py` turns the kernels of one module into an object
file: when the package is built, or else on first use, into the user's cache folder. This file finds
that code, loads it and calls it. It imports no compiler, which alone would outlast a small fit.
"""

import contextlib
import ctypes
import functools
import hashlib
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from mlassess.forest import processor
from mlassess.forest.threads import run_all

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# In numba, int(x) keeps x's width and sign. This converts, and reads as a plain int to mypy.
int64 = cast(Callable[[Any], int], np.int64)

SOURCES = Path(__file__).parent
BUILT = SOURCES / "machine_code"  # filled when the package is built
MODULES = ("coding", "grower", "predictor")  # those that hold kernels
_NOT_COMPILED = ("__init__", "basic", "ensemble", "estimators", "threads")
INTERPRETED = os.environ.get("NUMBA_DISABLE_JIT") == "1"
BOUNDS_CHECKED = os.environ.get("NUMBA_BOUNDSCHECK") == "1"

# numba's convention: a place for the result, a place for an exception, then the one argument.
_Entry = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_libraries: dict[str, Any] = {}  # by module
_loading = threading.Lock()

inlined_functions: list[Callable[..., Any]] = []


def inlined(function: Function) -> Function:
    """Mark a function to be compiled into the kernels that call it."""
    inlined_functions.append(function)
    return function


def kernel(function: Function) -> Function:
    """Run a function as machine code, without the GIL.

    It takes C-contiguous arrays, integers, booleans and tuples of these, always of the types that
    `compiler.use_every_kernel` passes. It returns nothing, and writes its results into arrays.
    """

    @functools.wraps(function)
    def call(*arguments: Any) -> None:
        run(function, arguments)

    return function if INTERPRETED else cast(Function, call)


def run(function: Callable[..., None], arguments: tuple[Any, ...]) -> None:
    words, types = flatten(arguments)
    entry = _find_entry(module_of(function), function.__name__, types)
    block = (ctypes.c_int64 * len(words))(*words)
    if entry(ctypes.byref(ctypes.c_int64()), ctypes.byref(ctypes.c_int64()), block) > 0:
        raise IndexError(f"{function.__name__} went outside an array")


def flatten(arguments: tuple[Any, ...]) -> tuple[list[int], tuple[Any, ...]]:
    """The arguments as 64-bit words, and their types. An array is its address, then its shape."""
    words: list[int] = []
    types: list[Any] = []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            if not argument.flags.c_contiguous:
                raise TypeError("a kernel takes only C-contiguous arrays")
            words += (argument.ctypes.data, *argument.shape)
            types.append((argument.dtype.str, argument.ndim))
        elif isinstance(argument, tuple):
            inner_words, inner_types = flatten(argument)
            words += inner_words
            types.append(inner_types)
        else:
            words.append(argument.__index__())
            types.append("integer")
    return words, tuple(types)


def module_of(function: Callable[..., Any]) -> str:
    return function.__module__.rpartition(".")[2]


def symbol(name: str, types: tuple[Any, ...]) -> str:
    """A kernel's name in its object file. Arguments of other types find no code to misread them."""
    return f"{name}_{hashlib.sha256(repr(types).encode()).hexdigest()[:16]}"


def file_name(module: str, level: str) -> str:
    """Named by all that the code depends on, so every copy of these sources can share it."""
    checks = "-checked" if BOUNDS_CHECKED else ""
    return f"{module}-{_source_digest()}-{processor.system()}-{level}{checks}.bin"


def cache_folder() -> Path:
    if named := os.environ.get("MLASSESS_CACHE"):
        return Path(named)
    import platformdirs

    return platformdirs.user_cache_path("mlassess")


def save(code: bytes, path: Path) -> None:
    """Write an object file behind its checksum. A half-written one is then just a damaged one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(hashlib.sha256(code).digest() + code)


def load(modules: Iterable[str] = MODULES, on_compile: Callable[[], None] | None = None) -> float:
    """Make these modules' kernels ready to call. Returns the seconds spent compiling, mostly 0.

    `on_compile` is called before any compiling. Raises OSError, with a way round, on failure.
    """
    if INTERPRETED:
        return 0.0
    try:
        with _loading:
            return _load([module for module in modules if module not in _libraries], on_compile)
    except (ImportError, OSError, RuntimeError) as error:
        raise OSError(
            f"the trees' machine code cannot be made or loaded here: {str(error).rstrip('.')}. "
            "Reinstall mlassess, numba and llvmlite, or set NUMBA_DISABLE_JIT=1 to run the trees "
            "as plain Python, which gives the same results far more slowly."
        ) from error


def _load(modules: list[str], on_compile: Callable[[], None] | None) -> float:
    codes = {module: _find_code(module) for module in modules}
    missing = [module for module, code in codes.items() if code is None]
    seconds = 0.0
    if missing:
        if on_compile:
            on_compile()
        start = time.perf_counter()
        codes |= zip(missing, run_all(_compile, missing, len(missing)), strict=True)
        seconds = time.perf_counter() - start
    for module, code in codes.items():
        assert code is not None
        _libraries[module] = processor.link(code)
    return seconds


@functools.cache
def _find_entry(module: str, name: str, types: tuple[Any, ...]) -> Any:
    load([module])
    address = _libraries[module].get_function_address(symbol(name, types))
    if not address:
        raise TypeError(f"{name} was not compiled for arguments of the types {types}")
    return _Entry(address)


@functools.cache
def _source_digest() -> str:
    paths = sorted(path for path in SOURCES.glob("*.py") if path.stem not in _NOT_COMPILED)
    sources = b"".join(path.read_bytes() for path in paths)
    return hashlib.sha256(sources).hexdigest()[:16]


def _find_code(module: str) -> bytes | None:
    """The code that was built with the package, else the cached code, else None."""
    name = file_name(module, processor.level())
    return _read_intact(BUILT / name) or _read_intact(cache_folder() / name)


def _read_intact(path: Path) -> bytes | None:
    try:
        content = path.read_bytes()
    except OSError:
        return None
    checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    return code if hashlib.sha256(code).digest() == checksum else None


def _compile(module: str) -> bytes:
    """In a process of its own, which keeps numba's settings and memory out of this one."""
    name = file_name(module, processor.level())
    search_path = os.pathsep.join(map(os.path.abspath, [*sys.path, str(SOURCES.parents[1])]))
    environment = os.environ | {"PYTHONPATH": search_path}
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-P", "-m", "mlassess.forest.compiler", folder, "--only", module]
        done = subprocess.run(command, env=environment, input=b"", capture_output=True)
        code = _read_intact(Path(folder, name))
    if code is None:
        last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise RuntimeError(f"the compiler stopped with status {done.returncode}: {last_words}")
    with contextlib.suppress(OSError):  # Without a cache, each process compiles for itself.
        save(code, cache_folder() / name)
    return code
