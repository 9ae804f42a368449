"""The recorded studies are the fixtures for formats 1 and 2: these figures must come out of them in every version."""

import pytest
from stored_study import FORMAT_1_STUDY

import samplemore_nb as sm
from samplemore_nb.bundled import STUDY
from samplemore_nb.cli import main


@pytest.mark.parametrize(
    ("folder", "rows", "tokens"),
    [(FORMAT_1_STUDY, (1284, 1021), [199_093, 49_556]), (STUDY, (2034, 5283), [240_790, 143_459])],
    ids=["format 1", "format 2"],
)
def test_a_study_opens_whole(folder, rows, tokens):
    study = sm.load(folder)
    assert (len(study.runs), len(study.calls)) == rows and (study.runs.status == "ok").all()
    assert study.store.rows("select count(*) from steps anti join calls using (call_id)") == [(0,)]
    assert study.spending()[["charged", "paid"]].sum().tolist() == tokens


def test_the_format_1_study_keeps_its_figures():
    study = sm.load(FORMAT_1_STUDY)
    board = (
        study.leaderboard().query("budget == 288").set_index("strategy").loc[["cot", "self_refine", "majority_vote"]]
    )
    assert (board.observed * 60).round().tolist() == [29, 36, 44]
    assert board.accuracy.tolist() == pytest.approx([0.594, 0.633, 0.725], abs=0.003)
    deltas = study.deltas().query("budget == 288 and strategy == 'self_refine' and comparison == 'same spend'")
    assert deltas[["delta", "low", "high"]].iloc[0].tolist() == pytest.approx([-0.100, -0.240, 0.025], abs=0.01)


def test_the_study_gives_the_answers_in_the_manual():
    study, manual = sm.load(), (STUDY.parents[1] / "docs/study.md").read_text(encoding="utf-8")
    assert study.store.sweeps[0]["arguments"]["until"] == sm.load_preset("study")["until"]
    for row in study.questions().itertuples():
        figures = f"{100 * row.delta:+.1f} [{100 * row.low:+.1f}, {100 * row.high:+.1f}]".replace("-", "−")
        assert f"| {figures} | {row.verdict} | {row.tasks} |" in manual.replace("**", "")
    advice = study.recommend()
    assert (advice.model, advice.strategy, advice.settled) == ("SmolLM2-1.7B", "weighted", True)
    assert sum(path.stat().st_size for path in STUDY.rglob("*")) < 5e6


def test_report_without_a_folder_renders_the_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["report"]) == 0
    assert "SmolLM2-1.7B" in (tmp_path / "outputs/recorded_study/report.html").read_text(encoding="utf-8")
