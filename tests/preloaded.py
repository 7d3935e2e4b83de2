"""What a short command spends most of its time loading. The tests' commands fork from here.

Nothing here may start a thread, since a fork keeps only the locks of other threads.
"""

import gc
import importlib
import os
import pkgutil

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the command sets it, before NumPy loads
gc.disable()

import mlassess
from mlassess.forest import compiling
from mlassess.record import Record
from mlassess.store import documents, writing
from mlassess.store.diagnostics import Diagnostics
from mlassess.threads import one_blas_thread
from mlassess.workflow.saving import SavedPredictor

LIBRARIES = [
    "lightgbm",
    "matplotlib.backends.backend_agg",
    "rich._emoji_codes",
    "sklearn.datasets",
    "skops.io",  # imports all of scikit-learn
]
NOT_FOR_IMPORT = ("__main__", "forest.compiler", "forest.intrinsics")

own = [module.name for module in pkgutil.walk_packages(mlassess.__path__, "mlassess.")]
for name in LIBRARIES + own:
    if not name.endswith(NOT_FOR_IMPORT):
        importlib.import_module(name)
for kind in (Record, Diagnostics, SavedPredictor):
    documents._adapter(kind)
compiling.load()
writing.library_versions()
one_blas_thread()
gc.freeze()  # or each fork's first collection copies every page
gc.enable()
