"""Images as a table with one column for each pixel."""

import hashlib
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlassess import limits
from mlassess.datasets.dataset import Dataset
from mlassess.datasets.layout import Image, Layout
from mlassess.datasets.roles import LoadRequest
from mlassess.errors import UserError
from mlassess.reading.header import Names, check_width
from mlassess.reading.sheet import Places

_KEYS_FOR_TABLES = (
    *("id", "weight", "exposure", "drop", "derive", "train_where"),
    *("dates", "categorical", "numeric", "ordered", "text", "coerce"),
)


def load_digits(request: LoadRequest) -> Dataset:
    from sklearn import datasets

    digits = datasets.load_digits()
    return image_dataset(request, "digits", digits.images.astype(np.uint8), digits.target, 16)


def image_dataset(
    request: LoadRequest,
    source: str,
    images: NDArray[np.uint8],
    labels: NDArray[Any],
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
