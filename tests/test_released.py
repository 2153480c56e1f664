"""Programs written against a release keep working. Never rewrite the record; add to it."""

import inspect
import json
from importlib import import_module
from pathlib import Path

import pytest

import skbp

RECORD = Path(__file__).parent / "frozen" / "released_names.json"


def parameters(thing):
    """Return each parameter as [name, kind, default], where a required one has no default."""
    return [
        [p.name, p.kind.name, *([] if p.default is p.empty else [repr(p.default)])]
        for p in inspect.signature(thing).parameters.values()
    ]


def find(path):
    thing = import_module("skbp")
    for name in path.split("."):
        thing = getattr(thing, name)
    return thing


@pytest.mark.parametrize(("path", "released"), json.loads(RECORD.read_text()).items())
def test_a_released_name_takes_what_it_took(path, released):
    thing = find(path)
    if released is None:
        return
    today = parameters(thing)
    positional = [p for p in released if "POSITIONAL" in p[1]]
    assert [p[0] for p in today[: len(positional)]] == [p[0] for p in positional]
    by_name = {p[0]: p for p in today}
    for name, kind, *default in released:
        assert by_name[name][1] in (kind, "POSITIONAL_OR_KEYWORD")
        assert by_name[name][2:] == default or not default, name
    added = [p for p in today if p[0] not in {name for name, *_ in released}]
    assert all(len(p) == 3 or p[1].startswith("VAR") for p in added)


@pytest.mark.parametrize("name", [n for n in skbp.__all__ if inspect.isclass(getattr(skbp, n))])
def test_a_public_class_shows_its_source(name):
    assert f"class {name}" in inspect.getsource(getattr(skbp, name))
