"""``skbp rank``, and its blind sheet."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import skbp

QUALITY = {"elm": 2.0, "fir": 3.0, "oak": 4.0}


@pytest.fixture
def rated():
    rng = np.random.RandomState(0)
    table = pd.DataFrame([(k, x) for k in range(60) for x in QUALITY], columns=["id", "system"])
    table["prompt"] = "Tell story " + table["id"].astype(str)
    table["human"] = (table["system"].map(QUALITY) + rng.randn(180) / 2).clip(1, 5).round(1)
    for judge, scale in (("strict", 1), ("wide", 20)):
        table[judge] = (scale * (table["human"] + rng.rand(180))).round(2)
    return table


def board_of(table):
    judges = table[["strict", "wide"]]
    return f"{skbp.rank_systems(judges, table['human'], table['system'], groups=table['id'])}\n"


@pytest.mark.parametrize("layout", ["wide", "long", "model"])
def test_scores_on_any_scale_give_the_librarys_board(run, rated, layout):
    rated["human"] = rated["human"].sample(90, random_state=0)
    table = rated
    if layout != "wide":
        table = rated.melt(
            ["id", "system", "prompt", "human"], var_name="judge", value_name="score"
        )
    table.rename(columns={"system": "model"} if layout == "model" else {}).to_csv(
        "t.csv", index=False
    )
    assert run("rank t.csv") == board_of(rated)


def test_a_failed_call_is_no_score(run, rated):
    rated.assign(strict=["-1", "timed out", *rated["strict"][2:]]).to_csv("t.csv", index=False)
    rated.loc[:1, "strict"] = np.nan
    assert run("rank t.csv") == board_of(rated)
    assert "2 of the judges' cells" in run.errors


def test_the_sheet_is_blind_and_labels_only_its_own_rows(run, rated):
    rated["response"] = [f"Story {k}." for k in range(len(rated))]
    rated.drop(columns="human").to_csv("t.csv", index=False)
    run("rank t.csv --review sheet.csv --review-size 30")
    sheet = pd.read_csv("sheet.csv")
    assert sheet.columns.tolist() == ["id", "question", "answer", "reason"]
    assert not any(name in Path("sheet.csv").read_text() for name in QUALITY)
    sheet.assign(answer=3.5).to_csv("sheet.csv", index=False)
    X, y = skbp.Task("t.csv", match="exact", labels=["sheet.csv"]).scores()
    assert (sorted(X.texts[pd.notna(y)]), X.at_random.all()) == (sorted(sheet["question"]), True)
    run("rank t.csv --labels sheet.csv")
    assert "gold for 30" in run.errors


@pytest.mark.parametrize("flag", ["", "--pairwise"])
def test_battles_are_ranked_by_strength(run, shared, flag):
    table = pd.read_csv(shared / "systems/arena_battles.csv").sample(3000, random_state=0)
    table["human"] = table["human"].sample(200, random_state=0)
    table.to_csv("t.csv", index=False)
    assert (
        run(f"rank t.csv {flag} --report board.html")
        .splitlines()[2]
        .startswith(("gpt-4", "claude"))
    )
    assert "gpt-4" in Path("board.html").read_text()


def test_a_file_without_systems_is_refused(run, rated):
    rated.drop(columns=["system", "id"]).to_csv("t.csv", index=False)
    assert "--column system" in run("rank t.csv", fails=True)


def test_a_label_stays_with_its_system_where_only_prompts_are_known(run, rated):
    rated.drop(columns="human").to_csv("t.csv", index=False)
    run("rank t.csv --review sheet.csv --review-size 30")
    assert "no outputs" in run.errors
    pd.read_csv("sheet.csv").assign(answer=3).to_csv("sheet.csv", index=False)
    run("rank t.csv --labels sheet.csv")
    assert "gold for 30" in run.errors


@pytest.mark.slow
def test_judges_that_skbp_runs_see_each_response(run, rated, tiny):
    table = rated[:30].assign(response=[f"Story {k}." for k in range(30)])
    table.drop(columns=["strict", "wide"]).to_csv("t.csv", index=False)
    line = f"t.csv --classes 1,2,3,4,5 --ordered -m {tiny('t5')}"
    printed = run(f"rank {line}")
    assert [line.split()[0] for line in printed.splitlines()[2:5]] == ["oak", "fir", "elm"]
    assert "Story 0." in run(f"inspect {line}").partition("first prompt")[2]
