"""A saved layout, and labelled rows that are read by one."""

import json
from pathlib import Path

import pandas as pd
import pytest
from pydantic import ValidationError

from mlassess.config.dataset import DatasetConfig, Reading
from mlassess.datasets.layout import Layout
from mlassess.datasets.loading import load_dataset
from mlassess.datasets.new_rows import read_new_rows
from mlassess.errors import UserError

SAVED_RUNS = Path(__file__).parents[1] / "saved_runs" / "format-1"
TRAINING = "id,zip,rate,note,y\n1,02134,5%,a,Yes\n2,10001,6%,b,No\n"
KEYS = {"task": "classification", "id": "id", "drop": ["note"]}


def test_a_layout_survives_saving_and_refuses_what_it_does_not_know(files):
    layout = files.load(TRAINING, **KEYS).layout
    text = layout.model_dump_json()
    assert Layout.model_validate_json(text) == layout
    for known, unknown in (('"units"', '"scale"'), ('"number"', '"vector"'), ('"id":', '"key":')):
        with pytest.raises(ValidationError):
            Layout.model_validate_json(text.replace(known, unknown))


def test_a_layout_of_the_first_format_reads_as_it_did(files):
    saved = json.loads((SAVED_RUNS / "tree" / "features.json").read_text())["layout"]
    saved["features"][0]["zone"] = "other"
    path = files.write("day,shop,kind,size,age\n7/31/50 1:00+02:00,North,b,12%,$3\n")
    (batch,) = read_new_rows(path, Layout.model_validate(saved), Reading())
    assert batch.columns.iloc[0].tolist() == [
        pd.Timestamp("2050-07-30 23:00"),
        "North",
        "b",
        0.12,
        3,
    ]


def test_only_the_features_that_are_kept_are_demanded(files):
    layout = files.load(TRAINING, **KEYS).layout.keeping(["zip"])
    (batch,) = read_new_rows(pd.DataFrame({"zip": [2134]}), layout, Reading())
    assert batch.columns.to_dict("list") == {"zip": ["02134"]}


@pytest.mark.parametrize(
    ("rows", "ids"),
    [
        ("rate,zip,y\n7%,2134,yes\n8%,2134,YES\n,,\n", None),
        ("id,rate,zip,odd,odd,y\n5,7%,2134,1,,yes\n5,8%,2134,01/02/2024,,yes\n", ["5", "5"]),
    ],
)
def test_labelled_rows_are_read_as_in_training_and_need_no_more(files, rows, ids):
    data = files.load(rows, layout=files.load(TRAINING, **KEYS).layout, **KEYS)
    assert data.columns[data.features].to_dict("list") == {
        "zip": ["02134"] * 2,
        "rate": [0.07, 0.08],
    }
    assert (data.classes, data.target.tolist(), data.warnings) == (["Yes"], [0, 0], [])
    assert ids == (None if data.ids is None else data.ids.tolist())


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("rate,y\n7%,$1\n", "lacks the column 'zip'"),
        ("rate,zip\n7%,1\n", "no column 'y' (dataset.target)"),
        ("rate,zip,y\n7,1,$1\n", "column 'rate': '7' has no unit"),
        ("rate,zip,y\n7%,1,€1\n", "column 'y': '€1' is in '€'"),
    ],
)
def test_labelled_rows_that_do_not_fit_are_refused(files, rows, expected):
    layout = files.load("rate,zip,y\n5%,1,$2\n").layout
    assert expected in files.refusal(rows, layout=layout)


def test_another_file_keeps_the_roles_but_not_the_way_the_first_was_read():
    config = DatasetConfig(type="bulldozers", target="y", drop=["a"], skip_rows=[2], decimal=",")
    other = config.for_file("new.csv", Reading(sheet="2"))
    assert other == DatasetConfig(path="new.csv", target="y", drop=["a"], sheet="2")


def test_labelled_images_come_as_a_table():
    config = DatasetConfig(type="digits")
    digits = load_dataset(config, task="classification")
    frame = digits.columns[:3].assign(label=[0, 1, 2])
    data = load_dataset(config, task="classification", frame=frame, layout=digits.layout)
    pd.testing.assert_frame_equal(data.columns, digits.columns[:3])
    assert (data.classes, data.image) == (["0", "1", "2"], digits.image)
    with pytest.raises(UserError, match="lacks the column 'pixel5'"):
        load_dataset(
            config, task="classification", frame=frame.drop(columns="pixel5"), layout=digits.layout
        )


def test_a_frame_is_read_like_its_file_and_known_by_its_content(files):
    frame = pd.read_csv(files.write(TRAINING), dtype=str)
    from_file, from_frame = files.load(TRAINING, **KEYS), files.load(frame, **KEYS)
    pd.testing.assert_frame_equal(from_frame.columns, from_file.columns)
    assert (from_frame.source, from_frame.layout.features) == (
        "DataFrame",
        from_file.layout.features,
    )
    assert files.load(frame.copy(), **KEYS).checksum == from_frame.checksum
    assert files.load(frame.assign(note="c"), **KEYS).checksum != from_frame.checksum
