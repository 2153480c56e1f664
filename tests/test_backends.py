"""What the manual and ``skbp.backends`` promise to those who write a back end."""

import threading

import joblib
import pytest
from sklearn.pipeline import make_pipeline

import skbp
from skbp import ExtractionError, LogitExtractor, MissingAnswerWarning

ROWS = [{"question": f"Number {number}?", "options": ["a", "b"]} for number in range(6)]


class Steady:
    def __init__(self, model):
        self.model = model

    def identity(self):
        return self.model

    def score(self, requests):
        yield dict.fromkeys(reversed(range(len(requests))), ([-1.0, -2.0], 1))


def extractor_of(*backends, **params):
    specs = [{"model": f"m{k}", "backend": backend} for k, backend in enumerate(backends)]
    return LogitExtractor(specs, progress=False, **params)


def test_only_a_class_that_names_device_and_batch_tokens_gets_them():
    given = set()

    class Sized(Steady):
        def __init__(self, model, *, device=None, batch_tokens=None):
            super().__init__(model)
            given.add((device, batch_tokens))

    extractor_of(Sized, Steady, device="cuda:1", batch_tokens=64).transform(ROWS)
    assert given == {("cuda:1", 64)}


def test_a_yielded_error_fails_one_request_and_a_raised_one_the_rest():
    class Failing(Steady):
        def score(self, requests):
            yield {0: ValueError("not this one"), 1: ([-1.0, -2.0], 1)}
            yield {2: ([-1.0, -2.0], 1)}
            raise OSError("gone")

    extractor = extractor_of(Failing, on_error="missing")
    with pytest.warns(MissingAnswerWarning, match="4 of 6.*row 0: not this one.*gone"):
        assert extractor.transform(ROWS).answered[:, 0].nonzero()[0].tolist() == [1, 2]
    assert extractor.estimate(ROWS)["cached"].item() == 2


def test_no_identity_means_no_cache():
    class Nameless(Steady):
        def identity(self):
            return None

    extractor = extractor_of(Nameless, Steady)
    extractor.transform(ROWS)
    assert extractor.estimate(ROWS)["cached"].tolist() == [0, 6]


def test_a_model_out_of_reach_is_read_from_the_cache():
    class Distant(Steady):
        in_reach = True

        def identity(self):
            if not self.in_reach:
                raise ConnectionError("no route")
            return self.model

    extractor = extractor_of(Distant)
    extractor.transform(ROWS[:5])
    Distant.in_reach = False
    assert extractor.transform(ROWS[:5]).answered.all()
    with pytest.raises(ExtractionError, match="no route"):
        extractor.transform(ROWS)


def test_remote_back_ends_work_at_the_same_time():
    together = threading.Barrier(2, timeout=30)

    class Remote(Steady):
        remote = True

        def score(self, requests):
            together.wait()
            return super().score(requests)

    assert extractor_of(Remote, Remote).transform(ROWS).answered.all()


@pytest.mark.slow
def test_a_class_in_a_spec_is_saved_only_by_joblib(tmp_path):
    pipeline = make_pipeline(extractor_of(Steady, Steady), skbp.MajorityVoteClassifier())
    pipeline.fit(ROWS, [0, 1] * 3)
    with pytest.raises((TypeError, ValueError), match=r"backend.*joblib"):
        skbp.save_ensemble(tmp_path / "pipeline.skbp", pipeline)
    joblib.dump(pipeline, tmp_path / "pipeline.joblib")
    assert joblib.load(tmp_path / "pipeline.joblib").predict(ROWS).tolist() == [0] * 6
