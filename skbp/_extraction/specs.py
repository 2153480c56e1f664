"""From the plain data that names a pool to the columns of its result."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from sklearn.base import BaseEstimator

from .backends import backend_arguments, find_backend, settings_of
from .fitted import FittedClassifier
from .styles import SAMPLING_KEYS, STYLE_KEYS, Style

ModelSpec: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | BaseEstimator

# A back end may have settings of its own under any other of the extractor's keys.
_ALWAYS_THE_EXTRACTORS = ("template", "examples", "score", "rotations")
_ORDERS = ("AB", "BA")
_SCORING_VIEW = "scores"


class Loader(NamedTuple):
    """How to get a model's back end."""

    settings: str  # What builds it; columns with equal settings share one load.
    build: Callable[[], Any]
    remote: bool
    takes_device: bool
    device: str | None  # None unless it is known to run on this one device.


class Column(NamedTuple):
    """One model under one view."""

    name: str
    source: str
    view: str
    style: Style
    loader: Loader
    swapped: bool  # Whether it sees the second output of a pair first.


@contextmanager
def blamed_on(name: str) -> Iterator[None]:
    """Name the model in an error about its settings."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Model {name!r}: {error}") from error


def pool_columns(
    models: Sequence[ModelSpec],
    *,
    device: Any,
    batch_tokens: int | None,
    instruction: str | None,
    pairwise: bool,
    free_form: bool,
    cross_score: bool,
) -> list[Column]:
    """Check every spec, and return its columns. Nothing is loaded."""
    if isinstance(models, str | Mapping | os.PathLike | BaseEstimator) or not len(models):
        raise ValueError("models must be a list of at least one hub name, folder or spec.")
    specs = [_as_mapping(spec, position) for position, spec in enumerate(models)]
    names = [str(spec.pop("name")) for spec in specs]
    _check_distinct(names)
    devices = _Dealer(device)
    columns = []
    for name, options in zip(names, specs, strict=True):
        with blamed_on(name):
            model = options.pop("model")
            kind = options.pop("backend", "openai" if "base_url" in options else "transformers")
            factory = find_backend(kind)
            styles = _take_styles(options, factory, instruction, free_form)
            defaults = {"device": devices.next_for(options, factory), "batch_tokens": batch_tokens}
            arguments = backend_arguments(factory, options, defaults)
            if cross_score:
                styles |= _cross_scoring_view(styles, factory)
        is_spread = arguments.get("device_map") is not None or arguments.get("max_memory")
        placed = None if is_spread else arguments.get("device")
        which = model if isinstance(model, str) else id(model)
        loader = Loader(
            repr((kind, which, sorted(options.items()), defaults)),
            partial(factory, model, **arguments),
            getattr(factory, "remote", False),
            "device" in settings_of(factory)[0],
            None if placed is None else str(placed).removeprefix("cuda:"),
        )
        for view, style in styles.items():
            for order in _ORDERS if pairwise else [""]:
                full = ":".join(filter(None, [name, view, order]))
                columns.append(Column(full, name, view, style, loader, order == _ORDERS[1]))
    _check_distinct([column.name for column in columns])
    if cross_score and all(column.style.score in (None, "generate") for column in columns):
        raise ValueError("cross_score needs a local model: servers cannot score a given text.")
    return columns


def _take_styles(
    options: dict[str, Any], factory: Any, instruction: str | None, free_form: bool
) -> dict[str, Style]:
    """Move the extractor's keys out of a spec, and return the style of each view by its name."""
    known = settings_of(factory)[0]

    def ours(key: str) -> bool:
        return key in options and (key in _ALWAYS_THE_EXTRACTORS or key not in known)

    views = _as_views(options.pop("views")) if ours("views") else {"": {}}
    usual = options.get("score", "generate" if free_form else None)
    writers = [view for view, own in views.items() if own.get("score", usual) == "generate"]
    keys = [key for key in STYLE_KEYS if ours(key) and (writers or key not in SAMPLING_KEYS)]
    shared: dict[str, Any] = {"instruction": instruction} | {key: options.pop(key) for key in keys}
    styles = {}
    for view, own in views.items():
        settings = shared | own
        if view in writers and settings.keys() & SAMPLING_KEYS:
            settings["score"] = "generate"  # Also on rows with options, or these would do nothing.
        elif stray := own.keys() & SAMPLING_KEYS:
            raise ValueError(f"view {view!r} sets {min(stray)}, which needs score='generate'.")
        styles[view] = Style(**settings)
    return styles


def _cross_scoring_view(styles: Mapping[str, Style], factory: Any) -> dict[str, Style]:
    """Return the view in which a model that only writes also scores, if it can."""
    writes = hasattr(factory, "generate") and all(
        style.score in (None, "generate") for style in styles.values()
    )
    if not writes or getattr(factory, "letters_only", False):
        return {}
    if _SCORING_VIEW in styles:
        raise ValueError(f"cross_score adds the view {_SCORING_VIEW!r}. Rename your own.")
    first, *_ = styles.values()
    return {_SCORING_VIEW: Style(None, first.examples, "text", instruction=first.instruction)}


def _as_views(given: Any) -> dict[str, dict[str, Any]]:
    if isinstance(given, list | tuple):
        given = dict(enumerate(given, 1))
    if not isinstance(given, Mapping) or not given:
        raise ValueError("views must be a list, or a dict by name, of templates or of settings.")
    views = {}
    for name, view in given.items():
        settings = dict(view) if isinstance(view, Mapping) else {"template": view}
        if unknown := [key for key in settings if key not in STYLE_KEYS]:
            raise ValueError(
                f"view {name!r} sets {unknown[0]!r}, but views take only {', '.join(STYLE_KEYS)}. "
                "For other settings, list the model twice under different names."
            )
        views[str(name)] = settings
    return views


class _Dealer:
    """Deals a list of devices out, in turn, to the models that name none."""

    def __init__(self, device: Any) -> None:
        self.devices = list(device) if isinstance(device, list | tuple) else [device]
        if not self.devices:
            raise ValueError("device is an empty list; name at least one, such as 'cuda:0'.")
        self.dealt = 0

    def next_for(self, options: Mapping[str, Any], factory: Any) -> Any:
        device = self.devices[self.dealt % len(self.devices)]
        self.dealt += "device" in settings_of(factory)[0] and "device" not in options
        return device


def _check_distinct(names: list[str]) -> None:
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{count} models are called {name!r}. Give each spec its own 'name'.")


def _as_mapping(spec: ModelSpec, position: int) -> dict[str, Any]:
    mapping = dict(spec) if isinstance(spec, Mapping) else {"model": spec}
    model = mapping.get("model")
    if isinstance(model, BaseEstimator):
        return {"name": type(model).__name__, "backend": FittedClassifier, **mapping}
    if not isinstance(model, str | os.PathLike):
        raise ValueError(
            f"models[{position}] must be a hub name, a folder, a fitted scikit-learn classifier, "
            "or a dict whose 'model' is one. Save a loaded language model with save_pretrained "
            "and pass its folder."
        )
    return {"name": os.fspath(model), **mapping, "model": os.fspath(model)}
