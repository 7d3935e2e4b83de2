"""A command replaces only an output of its own that has not changed, unless it is forced to."""

import errno
import io
import os
import shutil
import sys

import matplotlib.image
import pytest
from matplotlib.figure import Figure

from mlassess import UserError
from mlassess.cli import output
from mlassess.store.outputs import OutputGuard
from tests.command import Command
from tests.tables import write_experiment

WRITERS = {
    "page": "report latest --html {}",
    "junit": "report latest --junit {}",
    "table": "predict latest new.csv -o {}",
}


@pytest.fixture(scope="module")
def moved(module_cli):
    """A project that has moved since its run was trained."""
    cli = Command(module_cli.folder / "old")
    cli.folder.mkdir()
    joined = write_experiment(cli, dataset={"join": [{"path": "new.csv", "key": "id"}]})
    joined.rename(cli.folder / "joined.yaml")
    config = write_experiment(cli, model="sgd", split={"type": "none"}, repeats=1)
    run = cli.json("train", config)["path"]
    cli.folder = cli.folder.rename(module_cli.folder / "moved")
    shutil.copy(cli.folder / "table.csv", cli.folder / "new.csv")
    cli.write("answers.csv", "id,amount,reason_code\n0001,52.123456789012,R1\n")
    cli.write("notes.txt", "mine")
    cli.write("index.html", "<!doctype html><p>mine")
    os.symlink("table.csv", cli.folder / "link.csv")
    os.symlink(run, cli.folder / "shortcut")
    return cli


def contents(cli):
    return {path: path.read_bytes() for path in cli.folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("kind", WRITERS)
def test_nothing_else_is_replaced_and_no_run_is_added_to(moved, kind):
    before = contents(moved)
    for victim in ["table.csv", "link.csv", "new.csv", "answers.csv", "notes.txt", "index.html"]:
        assert victim in moved.refusal(*WRITERS[kind].format(victim).split())
    for victim in ["shortcut/predictions-train.parquet", "shortcut/added.csv"]:
        assert victim in moved.refusal(*WRITERS[kind].format(victim).split(), "--force")
    assert contents(moved) == before


@pytest.mark.parametrize(
    "command",
    [
        "predict latest new.csv -o new.csv",
        "train config.yaml --junit config.yaml",
        "train config.yaml --junit link.csv",
        "sweep config.yaml seed=0,1 --on validation split=random --html table.csv",
        "report latest --data new.csv --junit new.csv",
        "sweep joined.yaml seed=0,1 --on validation split=random --html new.csv",
        "evaluate latest table.csv dataset.tables.other=new.csv --junit new.csv",
        "compare latest latest --on table.csv dataset.tables.other=new.csv --html new.csv",
        "report latest --by kind dataset.tables.other=new.csv --html new.csv",
        "init --example digits -o new.csv",
    ],
)
def test_force_replaces_no_input(moved, command):
    before = contents(moved)
    assert "overwrite" in moved.refusal(*command.split(), "--force")
    assert contents(moved) == before


@pytest.mark.parametrize(
    ("kind", "name"),
    [("page", "a.html"), ("junit", "a.xml"), ("table", "a.tsv"), ("table", "a.parquet")],
)
def test_an_output_may_be_written_again_until_it_is_edited(moved, kind, name):
    command, path = WRITERS[kind].format(name).split(), moved.folder / name
    for _ in range(2):
        moved(*command)
    other = "junit" if kind == "page" else "page"
    assert "overwrite" in moved.refusal(*WRITERS[other].format(name).split())
    edited = path.read_bytes().replace(b"amount", b"Amount").replace(b"rmse", b"RMSE")
    path.write_bytes(edited)
    assert "--force" in moved.refusal(*command)
    assert path.read_bytes() == edited
    moved(*command, "--force")
    assert path.read_bytes() != edited


def test_a_temporary_file_is_written_twice_and_stays_private(moved):
    path = moved.folder / "tmp.h3Jq9XkL2a"
    path.touch(0o600)
    for _ in range(2):
        moved("predict", "latest", "new.csv", "-o", path)
    assert path.read_text().startswith("id,amount\n") and path.stat().st_mode & 0o777 == 0o600
    shutil.copy(path, moved.folder / "kept.csv")
    assert "--force" in moved.refusal("predict", "latest", "new.csv", "-o", "kept.csv")


def test_stdout_may_be_sent_to_a_file_or_appended_to_one(moved):
    for mode in "wa":
        with open(moved.folder / "all.csv", mode) as file:
            process = moved.start("predict", "latest", "new.csv", "-o", "/dev/stdout", stdout=file)
            assert process.wait() == 0
    assert len((moved.folder / "all.csv").read_text().splitlines()) == 2 * 401


def test_plots_replace_no_other_picture_and_are_written_all_or_none(moved):
    mine = moved.folder / "plots/residuals.png"
    mine.parent.mkdir()
    Figure((1, 1)).savefig(mine)
    before = contents(moved)
    assert "residuals.png" in moved.refusal("report", "latest", "--plots", "plots")
    assert contents(moved) == before
    moved("report", "latest", "--plots", "plots", "--force")
    assert matplotlib.image.imread(mine).shape[1] == 920
    OutputGuard().check(mine, "figure")
    mine.write_bytes(mine.read_bytes().replace(b"Matplotlib", b"An editor."))
    with pytest.raises(UserError):
        OutputGuard().check(mine, "figure")


@pytest.mark.parametrize("platform", ["win32", "linux"])
def test_an_invalid_argument_is_a_closed_pipe_on_windows_alone(tmp_path, monkeypatch, platform):
    class ClosedPipe(io.TextIOWrapper):
        def write(self, text):
            raise OSError(errno.EINVAL, "Invalid argument")

    with ClosedPipe((tmp_path / "out").open("wb")) as stream, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stream)
        patch.setattr(sys, "platform", platform)
        if platform == "win32":
            output.write("report")
            assert os.path.samestat(os.fstat(stream.fileno()), os.stat(os.devnull))
        else:
            with pytest.raises(OSError, match="Invalid argument"):
                output.write("report")
