"""Kaggle's Blue Book for Bulldozers, in any of the ways it comes."""

from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from mlassess.datasets.dataset import Dataset
from mlassess.datasets.roles import LoadRequest
from mlassess.datasets.table import load_sheet
from mlassess.errors import UserError
from mlassess.progress import Progress
from mlassess.reading.cells import Places
from mlassess.reading.files import File, checksum, zip_members
from mlassess.reading.header import fold
from mlassess.reading.keys import id_text, unique_ids
from mlassess.reading.sheet import Sheet
from mlassess.reading.tables import open_source

_ARCHIVE = "bluebook-for-bulldozers.zip"
_SAMPLE = "TrainAndValid_sample.csv"
_CHOICES = (("TrainAndValid",), ("Train", "Valid", "ValidSolution"))
# Mostly digits in some slices of the data, yet names of models and sizes.
_CODES = (
    *("fiModelDesc", "fiBaseModel", "fiSecondaryDesc", "fiModelSeries", "fiModelDescriptor"),
    *("Tire_Size", "Blade_Width", "Undercarriage_Pad_Width", "Stick_Length"),
)


def load_bulldozers(request: LoadRequest, place: Path, progress: Progress) -> Dataset:
    files = _locate(place)
    config = request.config
    sheets = [
        Sheet.read(open_source(file, config, request.wanted), config, progress) for file in files
    ]
    sheet = sheets[0] if len(sheets) == 1 else _join(*sheets)
    request = with_known_types(request, sheet)
    paths = list(dict.fromkeys(file.path for file in files))
    sheet.source = replace(sheet.source, digest=lambda: checksum(*map(File, paths)))
    dataset = load_sheet(sheet, request, str(paths[0]))
    if place.is_dir() and files[0].path.name == _SAMPLE:
        note = (
            f"Kaggle's full files are not in {place}, so {_SAMPLE} was read. Scores on a sample "
            "are not comparable with those on the full data."
        )
        return replace(dataset, warnings=[note, *dataset.warnings])
    return dataset


def _locate(place: Path) -> list[File]:
    if place.is_file():
        packed = _in_archive(place) if place.suffix.lower() == ".zip" else None
        return packed or [File.at(place)]
    for stems in _CHOICES:
        found = [_in_folder(place, stem) for stem in stems]
        if all(found):
            return [File.at(path) for path in found if path]
    if (place / _ARCHIVE).is_file() and (packed := _in_archive(place / _ARCHIVE)):
        return packed
    if (place / _SAMPLE).is_file():
        return [File.at(place / _SAMPLE)]
    raise UserError(
        f"Blue Book for Bulldozers is not in {place}. Accept the competition's rules on Kaggle, "
        "run `kaggle competitions download -c bluebook-for-bulldozers`, and put there the zip, or "
        "TrainAndValid.csv, or Train.csv with Valid.csv and ValidSolution.csv. dataset.path or "
        "MLASSESS_DATA can point elsewhere."
    )


def _in_folder(folder: Path, stem: str) -> Path | None:
    paths = (folder / f"{stem}{end}" for end in (".csv", ".csv.gz", ".zip", ".csv.zip"))
    return next((path for path in paths if path.is_file()), None)


def _in_archive(path: Path) -> list[File] | None:
    members = {PurePosixPath(member).name: member for member in zip_members(File(path))}
    for stems in _CHOICES:
        if all(f"{stem}.csv" in members for stem in stems):
            return [File(path, "zip", members[f"{stem}.csv"]) for stem in stems]
    return None


def _join(train: Sheet, valid: Sheet, solution: Sheet) -> Sheet:
    """Train.csv, then Valid.csv with the prices from ValidSolution.csv."""
    sales = valid.column(valid.source.names.find("SalesID"))
    solved = solution.column(solution.source.names.find("SalesID"))
    order = pd.Index(unique_ids(solved, "get a new copy.")).get_indexer(id_text(sales))
    if (order < 0).any():
        raise sales.refuse_row(
            int(order.argmin()), f"is not in {solution.source.names.file}. Get a new copy."
        )
    prices = solution.column(solution.source.names.find("SalePrice")).take(order)
    parts = [
        own
        + ([prices] if fold(name) == "saleprice" else valid.parts[valid.source.names.find(name)])
        for name, own in zip(train.source.names.all, train.parts, strict=True)
    ]
    numbers = np.concatenate([train.places.numbers, valid.places.numbers])
    files = (*train.places.files, (len(train), valid.source.names.file))
    return Sheet(train.source, parts, Places(numbers, files))


def with_known_types(request: LoadRequest, sheet: Sheet) -> LoadRequest:
    """The request with the columns of codes listed, but for those that the config speaks of."""
    config = request.config
    named = set(map(fold, request.wanted))
    codes = [name for name in _CODES if sheet.source.names.every(name) and fold(name) not in named]
    listed = config.model_copy(update={"categorical": [*config.categorical, *codes]})
    return replace(request, config=listed)
