"""The tables and settings that benchmarks/forest.py fits, prepared with plain pandas."""

import gzip
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

FULL_ROWS = 412_698
DATE_PARTS = ["year", "month", "day", "day_of_week", "day_of_year"] + [
    f"is_{period}_{edge}" for period in ("month", "quarter", "year") for edge in ("start", "end")
]


class Table(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    X_valid: np.ndarray
    y_valid: np.ndarray


class Sources(NamedTuple):
    data: Path
    full_csv: Path | None


@dataclass(frozen=True)
class Workload:
    title: str
    load: Callable[[Sources], Table]
    n_classes: int  # 0 for regression
    n_estimators: int
    min_samples_leaf: int
    max_features: float | str
    max_samples: int | None = None


def read_sales(path: Path) -> pd.DataFrame:
    sales = pd.read_csv(path, low_memory=False)
    sales["saledate"] = pd.to_datetime(sales["saledate"], format="%m/%d/%Y %H:%M")
    return sales


def read_sample(sources: Sources) -> pd.DataFrame:
    return read_sales(sources.data / "bulldozers/TrainAndValid_sample.csv")


def grow(sample: pd.DataFrame) -> pd.DataFrame:
    """Real rows under new ids and dates, with noise on the price: a stand-in for the full file."""
    rng = np.random.default_rng(0)
    sales = sample.sample(FULL_ROWS, replace=True, random_state=rng, ignore_index=True)
    days_back = (23 * 365 * rng.beta(1, 2, FULL_ROWS)).astype(int)
    dates = pd.Series(sample["saledate"].max() - pd.to_timedelta(days_back, unit="D"))
    years_moved = dates.dt.year - sales["saledate"].dt.year
    hours = sales["MachineHoursCurrentMeter"] * rng.lognormal(0, 0.2, FULL_ROWS)
    return sales.assign(
        SalesID=np.arange(FULL_ROWS),
        MachineID=rng.integers(6 * FULL_ROWS, size=FULL_ROWS),
        YearMade=sales["YearMade"] + years_moved * (sales["YearMade"] > 1000),
        MachineHoursCurrentMeter=hours.round(),
        SalePrice=(sales["SalePrice"] * rng.lognormal(0.015 * years_moved, 0.2)).round(-2),
        saledate=dates,
    )


def date_parts(dates: pd.Series) -> pd.DataFrame:
    parts = {part: getattr(dates.dt, part) for part in DATE_PARTS}
    parts["week"] = dates.dt.isocalendar().week
    parts["elapsed"] = (dates - pd.Timestamp(0)).dt.days
    return pd.DataFrame(parts)


def encode(table: pd.DataFrame, train: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """Medians with flags for numbers and codes for text; and which columns are those codes."""
    columns, categories = [], []
    for _, column in table.items():
        if pd.api.types.is_numeric_dtype(column):
            has_gaps = column.isna().any()
            columns.append(column.fillna(column[train].median()) if has_gaps else column)
            if column[train].isna().any():
                columns.append(column.isna())
        else:
            levels = pd.Index(column[train].dropna().unique()).sort_values()
            categories.append(len(columns))
            columns.append(levels.get_indexer(column) + 1)
    return np.column_stack([np.asarray(column, np.float32) for column in columns]), categories


def prepare_sales(sales: pd.DataFrame, year: int = 2012) -> Table:
    """The log price, from date parts and the other columns; validation is from `year` on."""
    y = np.log(sales.pop("SalePrice").to_numpy(float))
    dates = sales.pop("saledate")
    train = (dates.dt.year < year).to_numpy()
    X, _ = encode(date_parts(dates).join(sales), train)
    return Table(X[train], y[train], X[~train], y[~train])


def sample_sales(sources: Sources) -> Table:
    return prepare_sales(read_sample(sources))


def full_sales(sources: Sources) -> Table:
    if sources.full_csv:
        return prepare_sales(read_sales(sources.full_csv))
    return prepare_sales(grow(read_sample(sources)))


def mnist(sources: Sources) -> Table:
    def read(name: str, header: int) -> np.ndarray:
        packed = (sources.data / "mnist" / f"{name}-ubyte.gz").read_bytes()
        return np.frombuffer(gzip.decompress(packed), np.uint8, offset=header)

    arrays = []
    for part in ("train", "t10k"):
        arrays.append(read(f"{part}-images-idx3", 16).reshape(-1, 784) / np.float32(255))
        arrays.append(read(f"{part}-labels-idx1", 8).astype(np.int64))
    return Table(*arrays)


def mnist_five(sources: Sources) -> Table:
    X, y, X_valid, y_valid = mnist(sources)
    return Table(X, (y == 5).astype(np.int64), X_valid, (y_valid == 5).astype(np.int64))


def continuous(_: Sources) -> Table:
    """Friedman's first regression problem, with 25 columns of noise and no repeated value."""
    rng = np.random.default_rng(0)
    n_rows = 220_000
    X = np.column_stack([rng.permutation(n_rows) / n_rows for _ in range(30)]).astype(np.float32)
    a, b, c, d, e = X[:, :5].T
    y = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e + rng.normal(size=n_rows)
    return Table(X[:200_000], y[:200_000], X[200_000:], y[200_000:])


WORKLOADS = {
    "sample": Workload("Blue Book sample", sample_sales, 0, 40, 3, 0.5),
    "full": Workload("Blue Book, full size", full_sales, 0, 40, 3, 0.5),
    "sampled": Workload("the same, 20,000 rows a tree", full_sales, 0, 40, 3, 0.5, 20_000),
    "five": Workload("MNIST, 5 against the rest", mnist_five, 2, 50, 1, "sqrt"),
    "digits": Workload("MNIST, ten classes", mnist, 10, 100, 1, "sqrt"),
    "continuous": Workload("continuous, 200,000 x 30", continuous, 0, 10, 3, 0.5),
}
