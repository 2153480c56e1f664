"""Saved ensembles: JSON and arrays in a NumPy archive, which runs no code when loaded."""

import importlib
import inspect
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from .._data.arrays import AnyArray
from .._data.stored import Stored, is_public
from .archive import from_json_array, load_arrays, save_arrays, to_json_array
from .contents import FilePath, reading
from .errors import ReadError, brief
from .trust import check_trusted

ENSEMBLE_FORMAT = 3


def save_ensemble(path: FilePath, estimator: Any) -> None:
    """Save any skbp estimator, or a Pipeline of them, in a format that holds only data.

    The file is replaced only once it is whole. It never holds code, a language model's weights,
    keys or the text of a row that it was fitted on.

    Parameters
    ----------
    path : path
        The file to write.
    estimator : estimator
        Fitted or not.

    Raises
    ------
    ValueError
        If a parameter is a function or an object of your own, such as a check node, a term,
        ``match`` or a parser. The message names it. ``joblib.dump`` saves such an estimator.

    See Also
    --------
    load_ensemble : Reads the file.
    write_logits : Saves scores.
    """
    arrays: dict[str, Any] = {}
    arrays["ensemble"] = to_json_array(_encode(estimator, arrays, "The estimator"))
    save_arrays(path, arrays, ENSEMBLE_FORMAT)


def load_ensemble(path: FilePath, *, trust: bool = False) -> Any:
    """Load what :func:`save_ensemble` or ``skbp fit`` saved, running no code from the file.

    Parameters
    ----------
    path : path
        The file to read.
    trust : bool, default=False
        Accept an extractor that names a server, a back end, remote code or any other setting that
        reaches beyond choosing and prompting a model. Predicting would act on those settings.

    Returns
    -------
    estimator
        As it was saved.

    See Also
    --------
    save_ensemble : Writes the file.
    """
    file = Path(path).expanduser()
    kind = "a saved ensemble; for a joblib dump use joblib.load"
    arrays = load_arrays(file, kind, ENSEMBLE_FORMAT, "ensemble")
    if "ensemble" not in arrays:
        raise ReadError(f"{file}: not a saved ensemble. Make one with `skbp fit` or save_ensemble.")
    with reading(file, kind):
        return _decode(from_json_array(arrays["ensemble"]), arrays, None if trust else file)


def _encode(value: Any, arrays: dict[str, AnyArray], place: str) -> Any:
    """Return plain JSON. ``place`` names the parameter that holds the value."""
    from sklearn.pipeline import Pipeline

    def inner(child: Any) -> Any:
        return _encode(child, arrays, place)

    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, pd.DataFrame):
        value = value.astype(object).where(value.notna(), None).to_dict("records")
    if isinstance(value, pd.Series | pd.Index | ExtensionArray):
        value = [None if item is pd.NA else item for item in value]
    if isinstance(value, list | set | frozenset | range):
        return [inner(item) for item in value]
    if isinstance(value, tuple):
        return {"tuple": inner(list(value))}
    if isinstance(value, Mapping):
        pairs = value.items()
        return {"dict": [[inner(k), _encode(x, arrays, f"{place}[{k!r}]")] for k, x in pairs]}
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return {"objects": inner(value.ravel().tolist()), "shape": value.shape}
        name = f"array_{len(arrays)}"
        arrays[name] = value
        return {"array": name}
    if type(value) is Pipeline:
        return {"pipeline": _encode(value.steps, arrays, "A step of the Pipeline")}
    name = type(value).__name__
    if isinstance(value, Stored) and is_public(type(value)):
        state = value.__getstate__()
        pairs = state["attributes"].items()
        attributes = [[k, _encode(x, arrays, f"{name}.{k}")] for k, x in pairs]
        encoded = [["format", state["format"]], ["attributes", {"dict": attributes}]]
        return {"class": name, "state": {"dict": encoded}}
    if type(value) is _splitter(name):
        settings = {**vars(value), **getattr(value, "cvargs", {})}
        names = inspect.signature(type(value)).parameters
        return {"splitter": name, "settings": inner({key: settings[key] for key in names})}
    what = f"the function {value.__name__}" if inspect.isroutine(value) else f"a {name}"
    raise ValueError(
        f"{place} cannot be saved: it holds {what}, and a saved ensemble holds only plain data, "
        "never code. Use a built-in choice there, by its name; or save with joblib.dump, and keep "
        "your code importable wherever the file is loaded."
    )


def _splitter(name: str) -> type | None:
    """Return scikit-learn's splitter of this name."""
    from sklearn import model_selection

    # Looked up in vars, since asking the module for an experimental class raises.
    found = vars(model_selection).get(name)
    return found if isinstance(found, type) and hasattr(found, "get_n_splits") else None


def _decode(node: Any, arrays: dict[str, AnyArray], untrusted: Path | None) -> Any:
    from sklearn.pipeline import Pipeline

    def inner(child: Any) -> Any:
        return _decode(child, arrays, untrusted)

    match node:
        case list():
            return [inner(item) for item in node]
        case {"tuple": items}:
            return tuple(inner(items))
        case {"dict": pairs}:
            return dict(inner(pairs))
        case {"objects": items}:
            return np.fromiter(inner(items), dtype=object).reshape(node.get("shape", -1))
        case {"array": name}:
            return arrays[name]
        case {"pipeline": steps}:
            return Pipeline(inner(steps))
        case {"splitter": name, "settings": settings} if splitter := _splitter(name):
            return splitter(**inner(settings))
        case {"class": name, "state": state}:
            restored = _restore(name, inner(state))
            if untrusted and name in ("LogitExtractor", "TextEmbedder"):
                check_trusted(untrusted, vars(restored))
            return restored
        case dict():
            raise ValueError(f"unknown entry {brief(list(node))}")
    return node


def _restore(name: str, state: dict[str, Any]) -> Stored:
    package = importlib.import_module("skbp")
    cls = getattr(package, name) if name in package.__all__ else None
    if not (isinstance(cls, type) and issubclass(cls, Stored)):
        raise ValueError(
            f"it holds a {brief(name)}, which this skbp lacks; a newer one may have it"
        )
    restored = object.__new__(cls)
    restored.__setstate__(state)
    return restored
