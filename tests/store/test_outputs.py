"""No command writes over anything but its own kind of output."""

import os
import shutil

import pytest

from tests.tables import write_experiment

WRITERS = {
    "page": "report latest --html {}",
    "junit": "report latest --junit {}",
    "predictions": "predict latest new.csv -o {}",
    "config": "init new.csv --target amount --force -o {}",
}


@pytest.fixture(scope="module")
def moved(module_cli):
    """A project that has moved since its run was trained."""
    cli = type(module_cli)(module_cli.folder / "old")
    cli.folder.mkdir()
    run = cli.json("train", write_experiment(cli, model="sgd", split="random"))["path"]
    cli.folder = cli.folder.rename(module_cli.folder / "moved")
    shutil.copy(cli.folder / "table.csv", cli.folder / "new.csv")
    cli.write("answers.csv", "id,amount\n0001,52.5\n")
    cli.write("notes.txt", "mine")
    cli.write("index.html", "<!doctype html><p>mine")
    os.symlink("table.csv", cli.folder / "link.csv")
    os.symlink(run, cli.folder / "shortcut")
    return cli


@pytest.mark.parametrize("kind", WRITERS)
def test_nothing_else_is_replaced_and_no_run_is_added_to(moved, kind):
    def contents():
        return {path: path.read_bytes() for path in moved.folder.rglob("*") if path.is_file()}

    before = contents()
    victims = ["table.csv", "link.csv", "new.csv", "answers.csv", "notes.txt", "index.html"]
    for victim in [*victims, "shortcut/predictions.parquet", "shortcut/added.csv"]:
        assert victim in moved.refusal(*WRITERS[kind].format(victim).split())
    assert contents() == before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("page", "a.html"),
        ("junit", "a.xml"),
        ("predictions", "a.csv"),
        ("predictions", "a.tsv"),
        ("predictions", "a.parquet"),
        ("config", "a.yaml"),
    ],
)
def test_an_output_may_be_written_twice(moved, kind, name):
    for _ in range(2):
        moved(*WRITERS[kind].format(name).split())
    other = "junit" if kind == "page" else "page"
    assert "overwrite" in moved.refusal(*WRITERS[other].format(name).split())
