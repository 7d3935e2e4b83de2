"""Finding, making and calling machine code. What depends on the set-up has a process of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from mlassess.forest import coding, compiling, processor
from tests.tables import write_experiment

HERE = Path(__file__).parent
# The coding kernels are the quickest to compile.
CODE = """
import numpy as np
from mlassess.forest import coding, compiling
compiling.load(["coding"], lambda: print("compiling"))
print(*coding.code_table(np.array([[5], [3]], "f4"), (), 1, 1).bins.ravel())
"""
# Once the compiler has been seen to work, a copy of what it made stands in for it.
REPLAY = """
import shutil, subprocess
from mlassess.forest import compiling, processor
name = compiling.file_name("coding", processor.level())
subprocess.run = lambda command, **_: shutil.copy("../made.bin", f"{command[-3]}/{name}")
"""
COMPILED, LOADED = ["compiling", "1", "0"], ["1", "0"]
FIT = """
import hashlib, sys
import numpy as np
from mlassess.forest.ensemble import ForestSettings, fit_forest
rng = np.random.default_rng(0)
X, weights = rng.normal(size=(300, 4)).round(2), rng.uniform(1, 2, 300)
X[::9, 0] = np.nan
y = X[:, 1] + rng.normal(size=300)
for n_classes, target in ((0, y), (3, np.digitize(y, [-1, 1]))):
    for bootstrap in (True, False):
        settings = ForestSettings(1, max_features=3, min_samples_leaf=2, bootstrap=bootstrap)
        options = {"n_classes": n_classes, "seed": 0, "n_jobs": 1, "sample_weight": weights}
        trees = fit_forest(X, target, settings, **options).trees
        print(hashlib.sha256(trees.nodes.splits.tobytes() + trees.predict(X).tobytes()).hexdigest())
assert not {"numba", "sklearn", "pandas", "scipy"} & set(sys.modules)
"""


def python(*arguments, cwd=HERE.parents[1], **variables):
    inherited = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, env=inherited | variables, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
    return done.stdout.decode().split()


def copy_package(folder):
    """The sources, without the code that was built with them."""
    package = folder / "mlassess" / "forest"
    left_out = shutil.ignore_patterns("__pycache__", compiling.BUILT.name)
    shutil.copytree(compiling.SOURCES, package, ignore=left_out)
    (package.parent / "__init__.py").touch()
    return package


@pytest.mark.slow
def test_plain_python_grows_the_same_trees_and_neither_imports_a_slow_library():
    assert python("-c", FIT, NUMBA_DISABLE_JIT="1") == python("-c", FIT)


@pytest.mark.slow
def test_the_kernels_stay_in_bounds():
    files = [HERE / f"test_{name}.py" for name in ("exactness", "category_sets", "trees")]
    pytest_command = ["-m", "pytest", "-qx", "-p", "no:cacheprovider", *files]
    python(*pytest_command, NUMBA_BOUNDSCHECK="1")
    outside = "coding.renumber(np.full((1, 1), 9, 'u1'), np.zeros((1, 1), 'u1'))"
    with pytest.raises(AssertionError, match="IndexError: renumber went outside"):
        python("-c", CODE + outside, NUMBA_BOUNDSCHECK="1")


@pytest.mark.slow
def test_the_cache_serves_every_copy_and_is_rebuilt_after_damage_or_an_edit(tmp_path):
    cache = tmp_path / "cache"

    def run(copy, first=""):
        return python("-c", first + CODE, cwd=tmp_path / copy, MLASSESS_CACHE=str(cache))

    package, _ = copy_package(tmp_path / "one"), copy_package(tmp_path / "two")
    assert run("one") == COMPILED
    assert run("two") == LOADED

    [cached] = cache.iterdir()
    shutil.copy(cached, tmp_path / "made.bin")
    cached.write_bytes(cached.read_bytes()[:500])
    assert run("one", REPLAY) == COMPILED
    assert run("one") == LOADED

    (package / compiling.BUILT.name).mkdir()
    cached.rename(package / compiling.BUILT.name / cached.name)
    assert run("one") == LOADED  # as after an install, with an empty cache

    cache.rmdir()
    cache.touch()  # A file in the folder's place stops root from writing too.
    with (package / "table.py").open("a") as file:
        file.write("# edited\n")
    assert run("one", REPLAY) == COMPILED


def test_arguments_that_the_code_would_misread_are_refused():
    code_of = np.zeros((2, 256), np.uint8)
    with pytest.raises(TypeError, match="not compiled for"):
        coding.renumber(np.zeros((4, 2), np.uint16), code_of)
    with pytest.raises(TypeError, match="contiguous"):
        coding.renumber(np.zeros((2, 4), np.uint8).T, code_of)


def test_a_build_covers_the_processor_that_made_it():
    assert processor.level() in processor.levels_to_build()


@pytest.mark.slow
def test_a_compiler_that_fails_is_reported_with_its_cause(tmp_path):
    copy_package(tmp_path)
    (tmp_path / "numba.py").write_text("raise ImportError('numba needs another NumPy')")
    with pytest.raises(AssertionError, match=r"OSError: .*another NumPy.*NUMBA_DISABLE_JIT=1"):
        python("-c", CODE, cwd=tmp_path, MLASSESS_CACHE=str(tmp_path / "cache"))


def test_without_llvmlite_a_command_names_a_way_round_that_works(cli):
    cli("train", write_experiment(cli, model="tree", repeats=1))
    cli("predict", "latest", "table.csv", "-o", "fast.csv")
    broken = {"PYTHONPATH": str(cli.write("broken/llvmlite.py", "raise OSError('no LLVM')").parent)}
    command = ["predict", "latest", "table.csv", "-o", "slow.csv"]

    refused = cli.start(*command, env=broken)
    message = refused.communicate()[1]
    assert refused.returncode == 2 and "no LLVM" in message and "NUMBA_DISABLE_JIT=1" in message
    cli.start(*command, env=broken | {"NUMBA_DISABLE_JIT": "1"}).communicate()
    assert (cli.folder / "slow.csv").read_text() == (cli.folder / "fast.csv").read_text()
