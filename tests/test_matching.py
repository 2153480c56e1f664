"""When two free-form answers are equal."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from skbp import Logits
from skbp._answers import formulas, verifier
from skbp._answers.matching import matcher
from skbp._warnings import ScoreWarning

# Answers in one list are equal, and answers in different lists are not.
GROUPS = {
    "exact": [["a"], ["A"], ["a "], ["[1, 2]"], ["[1,2]"], ["a\0b"], ["a\0c"], ["\ud83d"],
        ["\ud83e"]],
    "text": [
        ["The Beatles", "beatles.", " BEATLES "], ["U.S.A.", "usa"], ["vitamin A"], ["vitamin"],
        ["C"], ["C++"], ["C#"], ["5"], ["-5", "\u22125"], ["3.5"], ["35"], ["3, 5"], ["[]"], ["?"],
        ["1,200", "1200"], ["A", "(a)"], ["2²"], ["22"], ["कि"], ["का"], ["Straße", "STRASSE"],
    ],
    "number": [
        ["1200", "$1,200.00", "1200 km", "1.2e3", "1 200", "30 * 40 = 1200", "1{,}200"],
        ["0.5", "1/2", ".50", "\\frac{1}{2}", "½"], ["2.5", "2 1/2", "2½"], ["0", "-0.0", "00"],
        ["-3", "-$3", "\u22123 °C"], ["3", "three", "3 m^2", "**3**"], ["3 or 4"], ["not 3"],
        ["√3"],
        ["3π"], ["3!"], ["3,4"], ["34"], ["2 million", "2000000"], ["1/0"], ["None", "none"],
        ["12345678901234567890"], ["12345678901234567891"], ["x = 1 or x = 3"],
        ["$1.2M", "1.2 million", "1200k", "$1.2m"], ["$1.2B", "1.2bn"], ["1.2"], ["5k", "5,000"],
        ["5"], ["44 BC", "44 B.C.E."], ["44 AD", "AD 44", "44"], ["7 km", "7 kilometres"], ["7 m"],
        ["8 a.m."], ["8 pm"], ["9 hours", "9 h"], ["9 minutes"], ["$6"], ["€6"], ["6 cents"],
        ["20 °C", "20 degrees Celsius"], ["20°F"], ["30°N"], ["30°S"], ["2 dozen", "24"],
        ["5 below zero"], ["2 hundred thousand", "2 lakh"], ["5 squared"],
    ],
    "math": [
        ["\\frac{1}{3}", "1/3", "$\\dfrac{2}{6}$", "0.333333", "x = \\frac13"], ["0.33"],
        ["2\\sqrt{3}", "sqrt(12)", "2√3", "\\\\sqrt{12}"], ["2", "1 + 1 = 2", "2 feet"],
        ["2x"], ["2i"], ["2\\pi", "2π", "2 pi"], ["(x+1)^2", "x^2 + 2x + 1"], ["(y+1)^2"],
        ["(1, 2)"], ["(2, 1)"], ["\\{3, 4\\}", "4, 3"], ["(3, 4]", "3 < x \\le 4"],
        ["\\text{east}", "East"], ["seat"], ["0.0000001", "10^{-7}"], ["0.0000002"],
        ["\\frac{1}{", "\\frac{1} {"], ["0", "\\sqrt{8} - 2\\sqrt{2}", "\\sin\\pi"],
        ["10^{400}", "100^{200}"], ["2 \\times 10^{-26} \\text{J}"],
        ["3 \\times 10^{-26} \\text{J}"], ["\\frac{1}{1500!}", "\\frac{1501}{1501!}"],
        ["\\frac{1}{1502!}"], ["2^{-2000}"], ["3^{-2000}"], ["1"], ["1 + 2^{-80}"], ["e^{-900}"],
        ["e^{-901}"], ["5k"], ["5000"], ["44 BC"], ["44 AD"], ["7\\text{ km}"], ["7 \\text{ cm}"],
    ],
}  # fmt: skip


@pytest.mark.parametrize(
    "match", ["exact", "text", "number", pytest.param("math", marks=pytest.mark.slow)]
)
def test_equal_answers_and_only_those_make_one_candidate(match):
    groups = GROUPS[match]
    X = Logits.from_answers([[text for group in groups for text in group]], match=match)
    found = {}
    for text, candidate in zip((t for group in groups for t in group), X.answers[0], strict=True):
        found.setdefault(candidate, []).append(text)
    assert list(found.values()) == groups
    assert all(matcher(match).equal(group[0], text) for group in groups for text in group)


def test_a_plain_number_is_in_any_unit_but_joins_no_two():
    assert matcher("number").equal("7", "7 km")
    assert matcher("number").equal("7 m", "7")
    X = Logits.from_answers([["7", "7 km", "7 m"]], match="number")
    assert X.answers[0, 1] != X.answers[0, 2]


def test_a_function_gives_the_key():
    assert Logits.from_answers([["ab", "ba", "c"]], match=frozenset).options[0] == ["c", "ab"]
    with pytest.raises(TypeError, match="match must return a key"):
        Logits.from_answers([["ab"]], match=list)


@pytest.mark.parametrize("match", ["fuzzy", None, ["text"]])
def test_an_unknown_match_lists_the_known_ones(match):
    with pytest.raises(ValueError, match="'exact', 'text', 'number', 'math'"):
        Logits.from_answers([["a"]], match=match)


@pytest.mark.slow
def test_each_distinct_formula_is_sent_once_and_plain_numbers_never(monkeypatch):
    sent = []
    monkeypatch.setattr(formulas, "ask", lambda *r: sent.append(r) or verifier.ask(*r))
    Logits.from_answers([["17", "$17.0", "\\frac{34}{2}", "18 cm"]], match="math")
    assert not sent
    for _ in range(2):
        Logits.from_answers([["7\\sqrt{7}", "\\sqrt{343}", "7", "7\\pi"]] * 50, match="math")
    assert sorted(request[0] for request in sent) == ["values"] * 3 + ["verify"]


@pytest.mark.slow
def test_a_formula_that_never_ends_is_given_up_off_the_main_thread():
    row = ["9^{9^{9^{9}}}", "9^{9^{9^{9}}}", "\\sqrt{25}", "5"]
    with ThreadPoolExecutor(1) as pool, pytest.warns(ScoreWarning, match="ran out of time"):
        X = pool.submit(Logits.from_answers, [row], match="math").result(timeout=120)
    assert X.answers.tolist() == [[row[0], row[0], "5", "5"]]


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_huge_numbers_are_not_compared_with_each_other():
    row = ["(10^{10})!", "2^{2^{40}}", "9^9^9", "3^{10^{9}}"]
    assert Logits.from_answers([row], match="math").answers.tolist() == [row]


@pytest.mark.slow
def test_the_verifier_starts_again_after_it_died():
    assert verifier.ask("verify", "1+2", "3")
    verifier._VERIFIER.process.kill()
    verifier._VERIFIER.process.wait()
    assert verifier.ask("verify", "1+3", "4")
