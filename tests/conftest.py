import os
from pathlib import Path

import pytest
from hypothesis import settings

from mlassess.threads import one_blas_thread
from tests.command import Command

pytest_plugins = ["tests.files", "tests.servers"]

LONGEST = ("test_real_data.py", "test_compiling.py", "test_docs.py", "test_train.py")

# As the command sets them, for fits inside the tests.
os.environ["OMP_WAIT_POLICY"] = "passive"
one_blas_thread()
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """A test that starts the command is slow. The longest go first, so that no core idles."""
    for item in items:
        if {"cli", "module_cli", "real_data", "postgres", "s3"} & set(item.fixturenames):
            item.add_marker("slow")
    items.sort(key=lambda item: item.path.name not in LONGEST)


@pytest.fixture
def cli(tmp_path):
    """The real command, run in an empty folder."""
    return Command(tmp_path)


@pytest.fixture(scope="module")
def module_cli(tmp_path_factory):
    """The same, in a folder that a module's tests share."""
    return Command(tmp_path_factory.mktemp("shared"))


@pytest.fixture(scope="session")
def real_data():
    """A file or folder under MLASSESS_DATA. Skips the test if it is not there."""

    def find(name):
        path = Path(os.environ.get("MLASSESS_DATA", "data"), name).resolve()
        if not path.exists():
            pytest.skip(f"needs {name} in the folder that MLASSESS_DATA names")
        return path

    return find
