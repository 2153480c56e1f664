"""Rankings of systems from judges and a checked sample."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from benchmarks.ranking import battles, by_system, keep, simulated, strengths
from skbp import GuaranteeWarning, Logits, SkbpWarning, rank_systems

pytestmark = pytest.mark.filterwarnings("error")
QUALITY = np.array([0.0, 0.5, 1.0, 1.5])
ENDS = ["score", "low", "high"]


def scored(seed=0, quality=QUALITY, **settings):
    return simulated(np.random.RandomState(seed), quality, **settings)


def holds(board, truth):
    table = board.table.sort_index()
    return (table["low"] <= truth) & (truth <= table["high"])


def test_judges_narrow_the_intervals_and_useless_ones_do_no_harm():
    X, human, systems, prompts, truth = scored(noise=0.4)
    y = keep(human, 120, 0)
    good, useless = (rank_systems(x, y, systems, groups=prompts) for x in (X, X[::-1]))
    alone = 4 * y.groupby(systems).sem().mean()
    assert good.table.index.tolist() == [3, 2, 1, 0]
    assert_allclose(good.table["score"].sort_index(), truth, atol=0.2)
    assert (good.table["high"] - good.table["low"]).mean() < 0.6 * alone
    assert (useless.table["high"] - useless.table["low"]).mean() < 1.1 * alone


@pytest.mark.parametrize("passing", [False, True])
def test_a_system_that_flatters_the_judges_is_covered(passing):
    covered = []
    for seed in range(30):
        X, human, systems, _, truth = scored(seed, noise=0.2, favoured=True, passing=passing)
        covered.append(holds(rank_systems(X, keep(human, 19, seed), systems), truth))
    assert np.mean(covered, axis=0).min() >= 0.86


def test_enough_labels_expose_the_flatterer():
    X, human, systems, prompts, _ = scored(favoured=True)
    board = rank_systems(X, keep(human, 600, 0), systems, groups=prompts)
    assert board.table.loc[1, ["judges_rank", "rank_low"]].tolist() == [1, 3]
    assert "The checked rows rule that out" in board.verdict
    assert (board.favour.idxmax() == 1).all()


def test_the_scale_of_judges_and_of_people_does_not_matter():
    X, human, systems, *_ = scored()
    y = keep(human, 100, 0)
    plain = rank_systems(X, y, systems)
    scaled = rank_systems(X * [1, 100, 0.01] + [0, -7, 3], 50 + 1000 * y, systems)
    assert_allclose(scaled.table[ENDS], 50 + 1000 * plain.table[ENDS])
    assert_allclose(scaled.favour, 1000 * plain.favour, atol=1e-6)


def test_repeats_of_a_prompt_count_once():
    X, human, systems, prompts, _ = scored()
    y, rows = keep(human, 100, 0).to_numpy(), np.arange(len(X)).repeat(5)
    once = rank_systems(X, y, systems, groups=prompts)
    repeated = rank_systems(X[rows], y[rows], systems[rows], groups=prompts[rows])
    assert_allclose(repeated.table[ENDS], once.table[ENDS], atol=0.04)


def test_shared_prompts_narrow_a_difference():
    random, prompts = np.random.RandomState(0), np.arange(200).repeat(2)
    y = 3 * random.randn(200)[prompts] + np.tile([0.3, 0], 200) + 0.3 * random.randn(400)
    X, systems = y[:, None] + 0.1 * random.randn(400, 1), ["new", "old"] * 200
    paired, unpaired = (rank_systems(X, y, systems, groups=g) for g in (prompts, None))
    gaps = y[::2] - y[1::2]
    expected = gaps.mean() + np.array([0, -1.97, 1.97]) * gaps.std() / 200**0.5
    found = paired.difference("new", "old")
    assert_allclose(found[["difference", "low", "high"]].tolist(), expected, atol=0.01)
    assert found["apart"]
    assert not unpaired.difference("new", "old")["apart"]
    assert paired.difference("old", "new")["high"] == pytest.approx(-found["low"])


def test_the_labels_asked_for_settle_the_pair():
    X, human, systems, *_ = scored(quality=np.array([0, 0.25]), n_prompts=4000)
    more = rank_systems(X, keep(human, 40, 0), systems).difference(1, 0)["more_labels"]
    assert 40 < more < 1000
    assert rank_systems(X, keep(human, 40 + more, 0), systems).difference(1, 0)["apart"]


def test_a_pair_too_close_for_these_rows_asks_for_new_prompts():
    X, human, systems, prompts, _ = scored(quality=np.array([0, 0.05]))
    board = rank_systems(X, keep(human, 100, 0), systems, groups=prompts)
    assert len(X) < board.difference(0, 1)["more_labels"] < np.inf
    assert "would take new prompts" in board.verdict
    assert "same prompts" not in board.verdict
    rows = (systems == 0) | (prompts < 100)
    uneven = rank_systems(X[rows], human[rows], systems[rows], groups=prompts[rows])
    assert "did not all answer the same prompts" in uneven.verdict
    with pytest.raises(ValueError, match="no pair of systems 0 and 7"):
        board.difference(0, 7)


def test_pairs_get_win_rates_and_bradley_terry_strengths():
    X, human, systems = battles(3000, np.linspace(-1, 1, 5))
    systems = pd.DataFrame(systems)
    table = rank_systems(X, human, systems).table.sort_index()
    assert_allclose(table["score"], by_system(human, systems).mean())
    assert_allclose(table["strength"], strengths(human, systems), atol=0.5)


def test_pairs_are_ranked_by_strength_and_not_by_an_easy_schedule():
    rates = {("top", "next"): 0.6, ("next", "third"): 0.6, ("third", "weak"): 0.95}
    systems = [pair for pair in rates for _ in range(100)]
    wins = np.concatenate([np.arange(100) < 100 * rate for rate in rates.values()]) * 1.0
    for y in (wins, None):
        table = rank_systems(wins[:, None], y, systems).table
        assert table.index.tolist() == ["top", "next", "third", "weak"]
        assert table["score"].idxmax() == "third"


@pytest.mark.parametrize(
    ("first", "second", "tie", "order"),
    [("A", "B", "tie", [2, 1, 0]), ("model_a", "model_b", "tie (bothbad)", [1, 2, 0]),
     ("won", "lost", "even", [0, 1, 2]), (1, 0, 0.5, [1, 2, 0])],
)  # fmt: skip
def test_verdicts_are_read_by_name_or_by_order(first, second, tie, order):
    X, human, systems = battles(600, np.linspace(-1, 1, 3))
    expected, names = rank_systems(X, keep(human, 15, 0), systems), [first, second, tie]
    renamed = dict(zip(["a", "b", "tie"], names, strict=True))
    votes = Logits.from_answers(X.map(renamed.get), classes=[names[k] for k in order])
    found = rank_systems(votes, keep(human.map(renamed), 15, 0), systems)
    assert_frame_equal(found.table, expected.table)


@pytest.mark.parametrize(
    ("classes", "ordered", "lowest"),
    [(["pass", "fail"], False, 0), (["poor", "good"], True, 0), ([False, True], False, 0),
     (["poor", "fair", "good"], True, 1), (["3", "1", "2"], False, 1)],
)  # fmt: skip
def test_ratings_go_through_the_ensemble(classes, ordered, lowest):
    X, human, systems, *_ = scored(noise=0.3)
    names = np.array(classes if ordered else sorted(classes), object)
    votes, truth = (np.digitize(x, [0.3, 1.2][: len(names) - 1]) for x in (X, human))
    beliefs = Logits.from_answers(names[votes], classes=classes, ordered=ordered)
    table = rank_systems(beliefs, keep(pd.Series(names[truth]), 100, 0), systems).table
    assert_allclose(
        table["score"], pd.Series(lowest + truth).groupby(systems).mean()[::-1], atol=0.1
    )


@pytest.mark.parametrize("words", [(False, True), (0, 1), ("FAIL", "pass")])
def test_people_may_write_pass_or_fail_their_own_way(words):
    X = Logits.from_answers([["correct"]] * 4, classes=["correct", "incorrect"])
    board = rank_systems(X, [words[k] for k in (1, 1, 1, 0)], ["x", "y"] * 2)
    assert board.table["score"].to_dict() == {"x": 1, "y": 0.5}


def test_a_rating_may_lie_between_two_classes():
    X, human, systems, *_ = scored(noise=0.3)
    beliefs = Logits.from_answers((X + 2).round().clip(1, 5), classes=range(1, 6), ordered=True)
    human = (human + 2).round().clip(1, 4) + 0.4
    table = rank_systems(beliefs, keep(human, 150, 0), systems).table.sort_index()
    assert_allclose(table["score"], human.groupby(systems).mean(), atol=0.15)


def test_rows_picked_for_a_reason_are_never_counted():
    X, human, systems, _, truth = scored()
    y = keep(human, 100, 0)
    worst = y.isna() & (systems == 3) & (human < X.mean(axis=1))
    table = pd.DataFrame(X).assign(picked=np.where(worst, "complaint", None))
    board = rank_systems(table, y.where(~worst, human), systems)
    assert board.n_checked == 100
    assert holds(board, truth).all()
    assert_allclose(board.table[ENDS], rank_systems(X, y, systems).table[ENDS], atol=0.1)
    assert rank_systems(table, human.where(worst), systems).table["low"].isna().all()


def test_a_sample_that_is_not_random_is_noticed():
    X, human, systems, *_ = scored()
    with pytest.warns(GuaranteeWarning, match="do not look like a random sample"):
        rank_systems(X, human.where(X.mean(axis=1) > 2), systems)


def test_without_labels_the_judges_rank_and_nothing_is_claimed():
    X, _, systems, *_ = scored()
    board = rank_systems(X, None, systems)
    assert_allclose(
        board.table["score"], pd.DataFrame(X).groupby(systems).mean().mean(axis=1)[::-1]
    )
    assert board.table[["low", "high", "rank_low", "rank_high"]].isna().all(axis=None)
    assert not board.differences["apart"].any()
    assert "Whether people agree is not known" in str(board)


def test_a_system_with_no_checked_row_may_be_anywhere():
    X, human, systems, *_ = scored(passing=True, noise=0.3)
    y = keep(human, 300, 0).where(systems != 2)
    row = rank_systems(X, y, systems).table.loc[2]
    assert row[["low", "high", "rank_low", "rank_high", "checked"]].tolist() == [0, 1, 1, 4, 0]
    assert row["score"] == pytest.approx(human[systems == 2].mean(), abs=0.1)


@pytest.mark.parametrize("n", [1, 2, 25])
@pytest.mark.parametrize("kind", ["scores", "all pass", "unbeaten", "gaps"])
def test_thin_data_gives_a_sound_table(kind, n):
    X, human, systems, *_ = scored(n_prompts=15)
    if kind == "all pass":
        X, human = np.ones_like(X), human * 0 + 1
    if kind == "unbeaten":
        X, human, systems = [["a"]] * 60, pd.Series(["a"] * 60), [("x", "y"), ("y", "z")] * 30
    if kind == "gaps":
        X[systems == 0, 0], X[::7], X[:, 2] = np.nan, np.nan, 1
    board = pickle.loads(pickle.dumps(rank_systems(X, keep(human, n, 0), systems)))
    table = board.table
    assert np.isfinite(table).all(axis=None)
    assert table["score"].between(table["low"], table["high"]).all()
    assert table["rank"].between(table["rank_low"], table["rank_high"]).all()
    assert (table["high"] - table["low"] > 0.1).all()
    assert "nan" not in str(board)


def test_a_system_that_meets_itself_is_left_out():
    X, human, systems = battles(300, np.zeros(3))
    systems[:20, 1], y = systems[:20, 0], keep(human, 60, 0)
    with pytest.warns(SkbpWarning, match="meets itself in 20 of the rows"):
        board = rank_systems(X, y, systems)
    assert_frame_equal(board.table, rank_systems(X[20:], y[20:], systems[20:]).table)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"systems": ["x"] * 4}, "needs two systems"),
        ({"systems": ["GPT", "gpt", "x", "x"]}, "'GPT', 'gpt'] differ only in case"),
        ({"systems": ["x", "y", None, "x"]}, "Row 2 lacks a system"),
        ({"systems": ["x", "y"]}, "systems has 2 rows, but X has 4"),
        ({"systems": [("p", "q"), ("r", "s")] * 2}, "No chain of pairs leads from"),
        ({"systems": [("p", "q")] * 4, "y": [1, 0, 2, 0]}, "Row 2: y is 2"),
        ({"y": [1, 0]}, "y has shape"),
        ({"y": [1, "good", None, 0]}, "Row 1: y is 'good'"),
        ({"X": [[1], [0], [np.inf], [0]]}, "Row 2: the column 'judge 0' of X is inf"),
        ({"X": np.full((4, 2), np.nan)}, "No judge scored"),
        ({"X": np.zeros((4, 1, 2))}, "X has no classes"),
        ({"X": Logits(np.zeros((4, 1, 2)), classes=["cat", "dog"])}, "ordered=True"),
        ({"X": Logits(np.zeros((4, 1, 2)), classes=[1, 2])}, "Row 1: y is 0"),
        ({"confidence": 95}, "confidence is 95"),
    ],
)
def test_bad_input_is_named(change, message):
    sound = {"X": [[1], [0], [1], [0]], "y": [1, 0, None, 0], "systems": ["x", "y"] * 2}
    with pytest.raises(ValueError, match=message):
        rank_systems(**sound | change)
