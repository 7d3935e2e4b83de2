"""What depends on how numba is set up, each in a process of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import mlassess.forest

HERE = Path(__file__).parent
PREDICT = """
import numpy as np
from mlassess.forest import compiling, grower, nodes, trees
none = np.empty(0, "u4")
leaf = nodes.Nodes(
    np.array([-1], "i4"), np.empty(0, nodes.SPLIT), np.empty(0, "u1"), np.ones(1), none, none,
    np.empty(0, "u1"),
)
predict = lambda: print(trees.Trees(leaf, 1, 1).predict(np.zeros((1, 1))).item())
compiling.time_compilation(predict, lambda: print("compiling"))
assert not grower.grow.signatures
"""


def python(*arguments, cwd=HERE.parents[1], **variables):
    inherited = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, env=inherited | variables, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
    return done.stdout.decode().split()


def run_tests(*arguments, **variables):
    python("-m", "pytest", "-qx", "-p", "no:cacheprovider", *arguments, **variables)


def copy_package(folder):
    package = folder / "mlassess" / "forest"
    source = Path(mlassess.forest.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package.parent / "__init__.py").touch()
    return package


def test_the_kernels_are_exact_as_plain_python():
    files = HERE / "test_exactness.py", HERE / "test_category_sets.py"
    run_tests(*files, "-k", "not fitted", NUMBA_DISABLE_JIT="1", FOREST_EXAMPLES="10")


def test_the_kernels_stay_in_bounds():
    # numba's cache does not tell checked code from unchecked.
    cache = HERE / "__pycache__" / "bounds-checked"
    run_tests(
        HERE / "test_exactness.py",
        HERE / "test_category_sets.py",
        HERE / "test_trees.py",
        NUMBA_BOUNDSCHECK="1",
        NUMBA_CACHE_DIR=str(cache),
        FOREST_EXAMPLES="15",
    )


def test_compiling_is_announced_cached_and_repeated_after_an_edit_in_another_file(tmp_path):
    package = copy_package(tmp_path)
    assert python("-c", PREDICT, cwd=tmp_path) == ["compiling", "1.0"]
    assert python("-c", PREDICT, cwd=tmp_path) == ["1.0"]
    with (package / "nodes.py").open("a") as file:
        file.write("# edited\n")
    assert python("-c", PREDICT, cwd=tmp_path) == ["compiling", "1.0"]


def test_no_cache_folder_can_be_written(tmp_path):
    # A file in the folder's place stops root too, as permissions would not.
    blocked = copy_package(tmp_path) / "__pycache__"
    blocked.touch()
    homes = {"HOME": str(blocked), "XDG_CACHE_HOME": str(blocked)}
    assert python("-c", PREDICT, cwd=tmp_path, **homes) == ["compiling", "1.0"]


def test_fitting_does_not_import_the_slow_libraries():
    modules = python("-c", "import sys, mlassess.forest.fitting; print(*sys.modules)")
    assert not {"sklearn", "pandas", "scipy.stats"} & set(modules)
