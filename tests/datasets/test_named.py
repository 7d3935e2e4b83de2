"""digits, MNIST and Blue Book."""

import functools
import gzip
import hashlib
import http.server
import struct
import threading
import zipfile

import numpy as np
import pytest

from mlassess.config.dataset import DatasetConfig, Reading
from mlassess.datasets import images
from mlassess.datasets.layout import Image
from mlassess.datasets.loading import load_dataset
from mlassess.datasets.new_rows import read_new_rows
from mlassess.errors import UserError
from mlassess.progress import Progress

PIXELS = np.arange(5 * 6, dtype=np.uint8).reshape(5, 2, 3)
LABELS = np.array([3, 1, 3, 7, 1], np.uint8)
ARRAYS = {"x_train": PIXELS[:3], "y_train": LABELS[:3], "x_test": PIXELS[3:], "y_test": LABELS[3:]}
BLUE_BOOK = {"type": "bulldozers", "target": "SalePrice", "id": "SalesID", "dates": ["saledate"]}


def load(task="classification", progress=None, **keys):
    return load_dataset(DatasetConfig(**keys), task=task, progress=progress or Progress())


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


def write_idx(folder, suffix=""):
    folder.mkdir(exist_ok=True)
    for name, array in zip(images.FILES, ARRAYS.values(), strict=True):
        (folder / f"{name}{suffix}").write_bytes(
            gzip.compress(idx(array)) if suffix else idx(array)
        )


@pytest.fixture(autouse=True)
def mirror(tmp_path, monkeypatch):
    """An empty folder served on the loopback interface, so that no test goes further."""
    folder = tmp_path / "mirror"
    folder.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("MLASSESS_MNIST_URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield folder
        server.shutdown()


@pytest.fixture
def data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MLASSESS_DATA", str(tmp_path))


def test_digits():
    data = load(type="digits")
    assert (data.columns.shape, data.image, data.sealed) == ((1797, 64), Image(8, 8, 16), None)
    assert data.classes == list("0123456789")
    with pytest.raises(UserError, match=r"dataset\.drop is for tables"):
        load(type="digits", drop=["pixel0"])


@pytest.mark.usefixtures("data_folder")
def test_mnist_is_the_same_from_any_of_its_forms(tmp_path):
    write_idx(tmp_path / "mnist")
    write_idx(tmp_path / "packed", ".gz")
    np.savez_compressed(tmp_path / "mnist.npz", **ARRAYS)
    paths = (None, str(tmp_path / "packed"), str(tmp_path), str(tmp_path / "mnist.npz"))
    forms = [load(type="mnist", path=path) for path in paths]
    assert len({data.checksum for data in forms}) == 1
    for data in forms:
        np.testing.assert_array_equal(data.columns.to_numpy(), PIXELS.reshape(5, 6))
        assert (data.classes, data.target.tolist()) == (["1", "3", "7"], [1, 0, 1, 2, 0])
        assert (data.sealed.tolist(), data.image) == ([False] * 3 + [True] * 2, Image(2, 3, 255))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (struct.pack(">4I", 0x803, 2**31, 2**31, 28), "the limit is"),
        (idx(PIXELS[:3])[:-1], "not the 18 bytes"),
        (idx(PIXELS[:3])[:6], "declares 0 bytes"),
        (idx(PIXELS[:2]), "one label an image"),
        (b"<html>", "not an IDX file"),
    ],
    ids=["huge", "short", "cut header", "unmatched", "other"],
)
@pytest.mark.usefixtures("data_folder")
def test_a_faulty_idx_file(tmp_path, content, expected):
    write_idx(tmp_path / "mnist")
    (tmp_path / "mnist/train-images-idx3-ubyte").write_bytes(content)
    with pytest.raises(UserError, match=expected):
        load(type="mnist")


def test_an_npz_of_objects_is_not_unpickled(tmp_path):
    np.savez(tmp_path / "mnist.npz", **{**ARRAYS, "y_test": np.array([{}, {}])})
    with pytest.raises(UserError, match="y_test holds object"):
        load(type="mnist", path=str(tmp_path))


@pytest.mark.usefixtures("data_folder")
def test_mnist_is_downloaded_once_for_everyone(mirror, monkeypatch, tmp_path):
    write_idx(mirror, ".gz")
    digests = {
        path.stem: hashlib.sha256(path.read_bytes()).hexdigest() for path in mirror.iterdir()
    }
    monkeypatch.setattr(images, "FILES", {name: digests[name] for name in images.FILES})
    finished = []

    class Bars(Progress):
        def update(self, label, done, total):
            finished.extend([label] * (done == total))

    assert len(load(type="mnist", progress=Bars()).target) == 5
    assert len(load(type="mnist", progress=Bars()).target) == 5
    assert finished == [f"Downloading {name}.gz" for name in images.FILES]
    (tmp_path / "plain").touch()
    usual = (tmp_path / "plain").stat().st_mode & 0o644
    assert {path.stat().st_mode & 0o777 for path in (tmp_path / "mnist").iterdir()} == {usual}


@pytest.mark.usefixtures("data_folder")
def test_a_download_with_a_wrong_checksum_is_not_kept(mirror, tmp_path):
    write_idx(mirror, ".gz")
    with pytest.raises(UserError, match="wrong checksum"):
        load(type="mnist")
    assert not list((tmp_path / "mnist").iterdir())


@pytest.mark.usefixtures("data_folder")
def test_a_failed_download_says_where_to_put_the_files(tmp_path):
    with pytest.raises(UserError, match=r"Put train-images-idx3-ubyte\.gz") as caught:
        load(type="mnist")
    assert str(tmp_path / "mnist") in str(caught.value)


HEADER = "SalesID,SalePrice,saledate,fiBaseModel\n"
TRAIN = HEADER + "1,100,1/31/2011 0:00,310\n2,200,2/1/2011 0:00,580\n"
WHOLE = {"TrainAndValid.csv": TRAIN + "3,300,1/2/2012 0:00,D6\n4,400,1/3/2012 0:00,310\n"}
PARTS = {
    "Train.csv": TRAIN,
    "Valid.csv": "SalesID,saledate,fiBaseModel\n3,1/2/2012 0:00,D6\n4,1/3/2012 0:00,310\n",
    "ValidSolution.csv": "SalesID,SalePrice,Usage\n4,400.0,Public\n3,300.0,Public\n",
}


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    ("members", "last"), [(WHOLE, "TrainAndValid.csv, row 5"), (PARTS, "Valid.csv, row 3")]
)
@pytest.mark.usefixtures("data_folder")
def test_blue_book_as_kaggle_gives_it(tmp_path, members, last, packed):
    folder = tmp_path / "bulldozers"
    folder.mkdir()
    for name, text in members.items():
        if packed:
            with zipfile.ZipFile(folder / "bluebook-for-bulldozers.zip", "a") as archive:
                archive.writestr(name, text)
        else:
            (folder / name).write_text(text)
    data = load("regression", **BLUE_BOOK)
    assert (data.ids.tolist(), data.target.tolist()) == (list("1234"), [100, 200, 300, 400])
    assert data.columns["saledate"].dt.day.tolist() == [31, 1, 2, 3]
    assert data.columns["fiBaseModel"].tolist() == ["310", "580", "D6", "310"]
    assert (data.place(3).endswith(last), data.warnings) == (True, [])


@pytest.mark.usefixtures("data_folder")
def test_blue_book_absent_or_only_sampled(tmp_path):
    with pytest.raises(UserError, match="kaggle competitions download"):
        load("regression", **BLUE_BOOK)
    (tmp_path / "bulldozers").mkdir()
    (tmp_path / "bulldozers/TrainAndValid_sample.csv").write_text(TRAIN)
    assert "TrainAndValid_sample.csv was read" in load("regression", **BLUE_BOOK).warnings[0]


def test_real_mnist(real_data):
    folder = real_data("mnist/train-images-idx3-ubyte.gz").parent
    for name, digest in images.FILES.items():
        assert hashlib.sha256((folder / f"{name}.gz").read_bytes()).hexdigest() == digest
    data = load(type="mnist", path=str(folder))
    assert (data.columns.shape, data.sealed.sum()) == ((70_000, 784), 10_000)
    assert (data.target[~data.sealed] == 5).sum() == 5421


def test_real_blue_book_needs_no_settings(real_data):
    path = str(real_data("bulldozers/TrainAndValid_sample.csv"))
    data = load("regression", path=path, target="SalePrice", id="SalesID")
    assert (data.columns["saledate"] < "2012-01-01").sum() == 14_820
    batches = read_new_rows(real_data("bulldozers/Test.csv"), data.layout, Reading())
    assert sum(len(batch.ids) for batch in batches) == 12_457
