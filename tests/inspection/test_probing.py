from dataclasses import replace

import numpy as np

from mlassess.inspection.probing import Probe
from mlassess.workflow.predictor import Scaling
from tests.fits import fit, rows_of


def test_a_forecast_is_probed_with_its_floor_at_0():
    steps = np.arange(-5.0, 5.0)
    rows = rows_of({"step": steps, "scale": np.full(10, 2.0)}, steps)
    forecaster = replace(fit("tree", rows), scaling=Scaling(None, "scale", {}), never_negative=True)
    probed = Probe(forecaster, rows.columns, 1).outputs(rows.columns, ["step"])
    assert probed[:, 0].tolist() == [0, 0, 0, 0, 0, 0, 2, 4, 6, 8]
