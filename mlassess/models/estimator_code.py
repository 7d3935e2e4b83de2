"""The two places where a name in a file becomes code: a config's class, and a skops file.

Nothing is imported but scikit-learn's estimators and the modules that the user trusts.
"""

import inspect
import re
from importlib import import_module
from itertools import takewhile
from typing import Any

from mlassess.errors import UserError, listing, quote, suggest
from mlassess.models.estimator_arrays import check_arrays
from mlassess.models.estimator_parts import parts_of
from mlassess.trust import is_trusted

_DOTTED = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)+", re.ASCII)
_INTEGER = re.compile(r"-?[0-9]{1,18}")
# The parts of scikit-learn that run programs, download files or import other packages.
_NOT_MODELS = re.compile(
    r"test|externals|datasets|experimental|__|_build|estimator_checks|_mocking"
)
# The functions that scikit-learn's estimators keep among their parameters or their state.
_FUNCTIONS = (
    "sklearn.cluster._kmeans._kmeans_single_",
    "sklearn.metrics.",
    "sklearn.feature_selection.",
    "sklearn.neighbors.",
    "sklearn.utils.validation.check_array",
)
# What they hold from other packages.
_HARMLESS = {
    "builtins.bytearray",
    "builtins.object",
    "collections.OrderedDict",
    "collections.defaultdict",
    "functools.partial",
    "numpy.dtype",
    "numpy.max",
    "numpy.mean",
    "numpy.median",
    "numpy.min",
    "scipy._lib.array_api_compat.numpy._aliases.asarray",
    "scipy.interpolate._bsplines.BSpline",
    "scipy.sparse._csc.csc_array",
    "scipy.sparse._csc.csc_matrix",
    "scipy.sparse._csr.csr_array",
    "scipy.sparse._csr.csr_matrix",
}


def name_of(thing: Any) -> str:
    """A class's or function's name, without the private modules on the way to it."""
    package, *modules = thing.__module__.split(".")
    public = takewhile(lambda module: not module.startswith("_"), modules)
    return ".".join([package, *public, thing.__qualname__])


def build(name: str, parameters: dict[str, Any]) -> Any:
    """An unfitted estimator of the class `name`."""
    if "memory" in parameters:
        raise UserError("model.params.memory: a cache is loaded with pickle. Remove it.")
    estimator_class = _estimator_class(name)
    known = inspect.signature(estimator_class).parameters
    arguments = {key: _built(value) for key, value in parameters.items()}
    for key in arguments.keys() & known.keys():
        if isinstance(arguments[key], list) and _wants_tuple(estimator_class, key):
            arguments[key] = tuple(arguments[key])
    try:
        estimator = estimator_class(**arguments)
        _match_candidates(estimator)
    except Exception as error:
        unknown = next((key for key in parameters if key not in known), None)
        remedy = "Check model.params." if unknown is None else suggest(unknown, known)
        raise UserError(f"model.params: {name}: {error}. {remedy}") from None
    return estimator


def _built(value: Any) -> Any:
    """What Python would have been given. JSON has no tuples, and only text for keys."""
    if isinstance(value, list):
        items = [_built(item) for item in value]
        is_named_step = len(items) > 1 and isinstance(items[0], str) and hasattr(items[1], "fit")
        return tuple(items) if is_named_step else items
    if not isinstance(value, dict):
        return value
    parameters = value.get("params", {})
    if "class" in value and value.keys() <= {"class", "params"} and isinstance(parameters, dict):
        return build(str(value["class"]), parameters)
    key_type = int if all(_INTEGER.fullmatch(key) for key in value) else str
    return {key_type(key): _built(item) for key, item in value.items()}


def _wants_tuple(owner: type, name: str) -> bool:
    parameter = inspect.signature(owner).parameters.get(name)
    accepted = getattr(owner, "_parameter_constraints", {}).get(name, [])
    has_tuple_default = parameter is not None and isinstance(parameter.default, tuple)
    return has_tuple_default or any(kind is tuple for kind in accepted)


def _match_candidates(search: Any) -> None:
    """In a search, the candidates for a parameter that holds a tuple become tuples."""
    grids = getattr(search, "param_grid", None) or getattr(search, "param_distributions", [])
    for grid in [grids] if isinstance(grids, dict) else grids:
        present = search.estimator.get_params(deep=True)
        for name, candidates in grid.items():
            if isinstance(present.get(name), tuple):
                grid[name] = [tuple(one) if isinstance(one, list) else one for one in candidates]


def _estimator_class(name: str) -> type:
    module_name, _, own_name = name.rpartition(".")
    if not _DOTTED.fullmatch(name):
        raise UserError(f"model.class: {quote(name)} should be a full name, as in sklearn.svm.SVC.")
    if not (is_trusted(module_name) or _is_scikit_learn(module_name)):
        raise UserError(
            f"model.class: {quote(name)} is no estimator of scikit-learn, and importing it would "
            f"run its code. If you trust that, add --trust {name.partition('.')[0]}"
        )
    try:
        module = import_module(module_name)
    except Exception as error:
        raise UserError(
            f"model.class: cannot import {quote(module_name)}: {error}. Install it, or put its "
            "folder in PYTHONPATH."
        ) from None
    classes: dict[str, type] = {key: one for key, one in vars(module).items() if _is_part(one)}
    if own_name not in classes:
        raise UserError(
            f"model.class: {module_name} has no estimator {quote(own_name)}. "
            + suggest(own_name, classes)
        )
    return classes[own_name]


def can_be_fitted(thing: Any) -> bool:
    return isinstance(thing, type) and hasattr(thing, "fit") and hasattr(thing, "get_params")


def _is_part(thing: Any) -> bool:
    """An estimator, or what one takes as a parameter: a kernel or a splitter."""
    marks = ("get_params", "get_n_splits")
    return isinstance(thing, type) and any(hasattr(thing, mark) for mark in marks)


def _is_scikit_learn(module_name: str) -> bool:
    return module_name.startswith("sklearn.") and not _NOT_MODELS.search(module_name)


def plain_parameters(estimator: Any) -> dict[str, Any]:
    """Its parameters and its parts', as JSON. A part stands as its class's name."""
    plain: dict[str, Any] = {}
    for name, value in estimator.get_params(deep=True).items():
        if value is None or isinstance(value, bool | int | str):
            plain[name] = value
        elif isinstance(value, float):
            plain[name] = float(value) if abs(value) < float("inf") else str(value)
        elif hasattr(value, "fit"):
            plain[name] = name_of(type(value))
    return plain


def packages_of(estimator: Any) -> set[str]:
    """The packages whose code the object is made of. Whoever passes it in trusts those."""
    code = [part if inspect.isroutine(part) else type(part) for part in parts_of(estimator)]
    return {str(one.__module__).partition(".")[0] for one in code} - {"builtins"}


def dump(saved: dict[str, Any]) -> bytes:
    """Raises unless the file loads again."""
    import skops.io

    content: bytes = skops.io.dumps(saved)
    skops.io.loads(content, trusted=skops.io.get_untrusted_types(data=content))
    return content


def load(content: bytes) -> dict[str, Any]:
    """Every name in the file is checked before any is imported, and its arrays before any use."""
    import skops.io

    names: list[str] = skops.io.get_untrusted_types(data=content)
    if refused := [name for name in names if not _is_allowed(name)]:
        packages = dict.fromkeys(name.partition(".")[0] for name in refused)
        flags = " ".join(f"--trust {package}" for package in packages)
        raise UserError(
            f"this run's model needs {listing(refused)}, and importing that would run its code. "
            f"If you trust it, add {flags}"
        )
    loaded: dict[str, Any] = skops.io.loads(content, trusted=names)
    check_arrays(loaded["estimator"])
    return loaded


def _is_allowed(name: str) -> bool:
    """skops allows scikit-learn's estimators itself. This adds the parts that they are made of."""
    module_name, _, own_name = name.rpartition(".")
    if name in _HARMLESS or is_trusted(module_name):
        return True
    if not (_DOTTED.fullmatch(name) and _is_scikit_learn(module_name)):
        return False
    found = getattr(import_module(module_name), own_name, None)
    is_its_own = _is_scikit_learn(str(getattr(found, "__module__", "")))
    return is_its_own and (isinstance(found, type) or name.startswith(_FUNCTIONS))
