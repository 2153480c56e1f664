import os
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

from skbp.datasets import load_demo_logits, load_demo_questions

from .commands import run as run
from .fake_server import fake_server

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)  # Before -m selects.
def pytest_collection_modifyitems(items):
    for item in items:
        if "tiny" in item.fixturenames:  # It needs torch.
            item.add_marker(pytest.mark.slow)


def skip_outside_ci(reason):
    """Skip for want of something that CI must have."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's data beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        skip_outside_ci("needs the ../shared data folder")
    return folder


@pytest.fixture(autouse=True)
def private_user_cache(tmp_path, monkeypatch):
    """Keep tests out of the user's own score cache."""
    monkeypatch.setattr("skbp._extraction.extractor.user_cache_path", lambda _: tmp_path / "user")


@pytest.fixture(scope="session")
def demo():
    return load_demo_logits()


@pytest.fixture(scope="session")
def questions():
    return load_demo_questions()


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Return a function from a family's name to the folder of a tiny random model."""
    from .tiny_models import save_tiny_model

    return cache(lambda family: save_tiny_model(tmp_path_factory.mktemp(family), family))


@pytest.fixture
def fake():
    with fake_server() as server:
        yield server


@pytest.fixture
def passes(monkeypatch):
    """Record (model folder, prompt) for everything that a local model is given."""
    from skbp_extractors.transformers_backend import TransformersBackend

    seen, score = [], TransformersBackend.score

    def recording(self, requests):
        seen.extend((self.model, prompt) for prompt, _ in requests)
        return score(self, requests)

    monkeypatch.setattr(TransformersBackend, "score", recording)
    return seen
