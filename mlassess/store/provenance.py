"""What made a run, besides its config and data."""

import platform
import subprocess
from functools import cache
from importlib.metadata import version

import mlassess
from mlassess.record import Git

_LIBRARIES = ("numpy", "scipy", "pandas", "pyarrow", "scikit-learn", "lightgbm", "numba")


@cache
def library_versions() -> dict[str, str]:
    own = {"mlassess": mlassess.__version__, "python": platform.python_version()}
    return own | {name: version(name) for name in _LIBRARIES}


def git_state() -> Git | None:
    """The working folder's commit, if it is in a repository."""
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        result = subprocess.run(command, capture_output=True, text=True, check=True, timeout=10)
    except (OSError, subprocess.SubprocessError):
        return None
    commit, _, dirty = result.stdout.strip().partition("-")
    return {"commit": commit, "dirty": bool(dirty)}
