"""Images as a table with one column for each pixel: scikit-learn's digits, and MNIST."""

import hashlib
import math
import os
import struct
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from mlassess import limits
from mlassess.array_types import Array, Bytes
from mlassess.datasets.dataset import Dataset
from mlassess.datasets.layout import Image, Layout
from mlassess.datasets.roles import LoadRequest
from mlassess.errors import UserError
from mlassess.progress import Progress
from mlassess.reading.cells import Places
from mlassess.reading.files import File, zip_members
from mlassess.reading.header import Names, check_width

MIRROR = "https://ossci-datasets.s3.amazonaws.com/mnist/"
# SHA-256 of each gzipped file: training images and labels, then test images and labels.
FILES = {
    "train-images-idx3-ubyte": "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
    "train-labels-idx1-ubyte": "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
    "t10k-images-idx3-ubyte": "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
    "t10k-labels-idx1-ubyte": "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
}
_NPZ_ARRAYS = ("x_train", "y_train", "x_test", "y_test")
_UNSIGNED_BYTES = b"\0\0\x08"
_PATIENCE_SECONDS = 15

_KEYS_FOR_TABLES = (
    *("id", "weight", "exposure", "drop", "derive", "train_where"),
    *("dates", "categorical", "numeric", "ordered", "text", "coerce"),
)


def load_digits(request: LoadRequest) -> Dataset:
    from sklearn import datasets

    digits = datasets.load_digits()
    return _image_dataset(request, "digits", digits.images.astype(np.uint8), digits.target, 16)


def _image_dataset(
    request: LoadRequest,
    source: str,
    images: Bytes,
    labels: Array,
    full_scale: int,
    sealed: int = 0,
) -> Dataset:
    """`images` is (n, height, width) and `labels` is (n,); the last `sealed` are the test part."""
    config = request.config
    for key in _KEYS_FOR_TABLES:
        if getattr(config, key):
            raise UserError(f"dataset.{key} is for tables, not for {config.type}. Remove it.")
    count, height, width = images.shape
    check_width(source, height * width)
    names = [f"pixel{index}" for index in range(height * width)]
    Names(config.type, ["label"]).find(config.target or "label", "dataset.target")
    if request.time_column or request.group_column:
        raise UserError(f"{config.type} has no dates or groups to split by. Use a random split.")
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) > limits.CLASSES:
        raise UserError(
            f"{source} has {len(classes):,} classes, past the limit of {limits.CLASSES:,}."
        )
    pixels = np.ascontiguousarray(images).reshape(count, -1)
    digest = hashlib.sha256(pixels.data)
    digest.update(labels.astype("<i8").tobytes())
    image, rows = Image(height, width, full_scale), np.arange(count)
    classifying = request.task == "classification"
    return Dataset(
        columns=pd.DataFrame(pixels, columns=names, copy=False),
        features=names,
        target=codes.astype(np.int32) if classifying else labels.astype(np.float64),
        classes=[str(label) for label in classes] if classifying else [],
        ids=None,
        rows=rows,
        without_target=0,
        sealed=rows >= count - sealed if sealed else None,
        image=image,
        source=source,
        checksum=digest.hexdigest(),
        warnings=[],
        layout=Layout(image=image),
        places=Places(rows + 1, ((0, config.type),), "image"),
    )


def load_mnist(request: LoadRequest, place: Path, progress: Progress) -> Dataset:
    """`place` is the folder of the four IDX files or of Keras's mnist.npz, or that file."""
    if not place.is_file() and not all(_find(place, name) for name in FILES):
        if (place / "mnist.npz").is_file():
            place /= "mnist.npz"
        elif place.suffix != ".npz":
            _download(place, progress)
    if place.is_dir():
        arrays = [_read_idx(_find(place, name) or place / name) for name in FILES]
    else:
        arrays = _read_npz(place)
    train, train_labels, test, test_labels = arrays
    for images, labels in ((train, train_labels), (test, test_labels)):
        fits = images.ndim == 3 and images.shape[1:] == train.shape[1:] and images.size
        if not (fits and images.dtype == np.uint8 and labels.shape == images.shape[:1]):
            raise UserError(
                f"{place}: {images.dtype} images of shape {images.shape} and labels of shape "
                f"{labels.shape} are not MNIST's bytes, with one label an image. Get a new copy."
            )
    images, labels = np.concatenate([train, test]), np.concatenate([train_labels, test_labels])
    return _image_dataset(request, str(place), images, labels, 255, sealed=len(test))


def _find(folder: Path, name: str) -> Path | None:
    # Some copies have a dot before "idx".
    spellings = (stem + end for stem in (name, name.replace("-idx", ".idx")) for end in ("", ".gz"))
    return next((folder / one for one in spellings if (folder / one).is_file()), None)


def _read_array(stream: IO[bytes], name: str, shape: tuple[int, ...], kind: Any) -> Array:
    size = math.prod(shape) * np.dtype(kind).itemsize
    if not 0 < size <= limits.IDX_BYTES or min(shape, default=0) < 1:
        raise UserError(
            f"{name} declares {size:,} bytes; the limit is 1 to {limits.IDX_BYTES:,}. "
            "Get a new copy."
        )
    data = stream.read(size)
    if len(data) < size or stream.read(1):
        raise UserError(f"{name} is not the {size:,} bytes that it declares. Get a new copy.")
    return np.frombuffer(data, kind)


def _read_idx(path: Path) -> Array:
    with File.at(path).open() as stream:
        start = stream.read(4)
        if start not in (_UNSIGNED_BYTES + b"\1", _UNSIGNED_BYTES + b"\3"):
            raise UserError(f"{path} is not an IDX file of images or labels. Get a new copy.")
        shape = struct.unpack(f">{start[3]}I", stream.read(4 * start[3]).ljust(4 * start[3], b"\0"))
        return _read_array(stream, str(path), shape, np.uint8).reshape(shape)


def _read_npz(path: Path) -> list[Array]:
    """By hand, since `np.load` would allocate whatever a header declares."""
    with File(path).raw() as file:
        members = zip_members(File(path)) if zipfile.is_zipfile(file) else []
    if not all(f"{name}.npy" in members for name in _NPZ_ARRAYS):
        raise UserError(
            f"{path} is not an npz file with {', '.join(_NPZ_ARRAYS)}. Set dataset.path to "
            "mnist.npz, or to the folder of the four IDX files."
        )
    arrays = []
    for name in _NPZ_ARRAYS:
        with File(path, "zip", f"{name}.npy").open() as stream:
            try:
                np.lib.format.read_magic(stream)
                shape, by_column, kind = np.lib.format.read_array_header_1_0(stream)
            except ValueError as error:
                raise UserError(f"{path}: {name} is damaged ({error}). Get a new copy.") from None
            if kind.kind not in "iu":
                raise UserError(f"{path}: {name} holds {kind}, not whole numbers. Get a new copy.")
            flat = _read_array(stream, f"{path}: {name}", shape, kind)
            arrays.append(flat.reshape(shape, order="F" if by_column else "C"))
    return arrays


class _Bar:
    """What pooch expects of a progress bar."""

    def __init__(self, progress: Progress, label: str) -> None:
        self.total = self._done = 0
        self._progress, self._label = progress, label

    def update(self, size: int) -> None:
        self._done += size
        if self._done < self.total:
            self._progress.update(self._label, self._done, self.total)

    def reset(self) -> None:
        self._done = self.total

    def close(self) -> None:
        self._progress.update(self._label, self.total or 1, self.total or 1)


def _download(folder: Path, progress: Progress) -> None:
    import pooch

    mirror = (os.environ.get("MLASSESS_MNIST_URL") or MIRROR).rstrip("/")
    progress.note(f"Downloading MNIST (11 MB) from {mirror} into {folder}")
    pooch.get_logger().setLevel("ERROR")
    for name, digest in FILES.items():
        if _find(folder, name):
            continue
        bar = _Bar(progress, f"Downloading {name}.gz")
        fetch = pooch.HTTPDownloader(progressbar=bar, chunk_size=2**16, timeout=_PATIENCE_SECONDS)
        try:
            pooch.retrieve(f"{mirror}/{name}.gz", digest, f"{name}.gz", folder, downloader=fetch)
            # It arrives as a temporary file, which only its owner may read.
            (folder / f"{name}.gz").chmod(folder.stat().st_mode & 0o644)
        except (OSError, ValueError) as error:
            bar.close()
            cause = "wrong checksum" if "hash" in str(error) else type(error).__name__
            raise UserError(
                f"MNIST is not in {folder}, and {mirror}/{name}.gz could not be saved there "
                f"({cause}). Put {', '.join(f'{one}.gz' for one in FILES)} or Keras's mnist.npz in "
                "that folder, or set MLASSESS_MNIST_URL to another mirror. dataset.type: digits "
                "needs no download."
            ) from None
