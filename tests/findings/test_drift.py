import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from scipy.stats import ks_2samp

from mlassess.findings.drift import Profile, drift_from, profile


def columns(seed, rows=1500):
    random = np.random.RandomState(seed)
    return pd.DataFrame(
        {
            "size": random.normal(size=rows),
            "same": 5.0,
            "empty": np.nan,
            "day": pd.Timestamp("2024") + pd.to_timedelta(random.randint(0, 90, rows), "D"),
            "kind": pd.Categorical(random.choice(list("ab"), rows)),
            "town": pd.Categorical(random.randint(0, 400, rows).astype(str)),
        }
    )


TRAINING = Profile.model_validate_json(profile(columns(0)).model_dump_json())


@pytest.mark.parametrize("rows", [0, 1, 20, 200, 5000])
def test_rows_like_those_of_training_have_not_drifted(rows):
    assert drift_from(TRAINING, columns(1, rows)) == []


def test_each_drifted_column_has_its_distance():
    new = columns(1)
    new["size"] += 1
    new["same"] = 3.0
    new["empty"] = np.where(new.index < 450, 1.0, np.nan)
    new["day"] += pd.Timedelta(days=54)
    new["kind"] = pd.Categorical(new["kind"].astype(str).mask(new.index < 750, "c"))
    (found,) = drift_from(TRAINING, new)
    old = columns(0)
    size, day = (
        ks_2samp(old[n].to_numpy(float), new[n].to_numpy(float))[0] for n in ("size", "day")
    )
    expected = {"same": 1, "day": day, "kind": 0.5, "size": size, "empty": 0.3}
    assert found["columns"] == list(expected)
    assert found["evidence"]["distance"] == pytest.approx(expected, abs=0.03)


def test_a_profile_from_a_later_release_is_refused():
    with pytest.raises(ValidationError):
        Profile.model_validate({"rows": 1, "columns": {"a": {"kind": "words"}}})
