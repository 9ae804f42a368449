"""Whole sweeps on SmolLM2-135M: embedded, and on a real Ollama."""

import pytest
from engine_kit import outcomes
from real_ollama import SMALLEST, real_ollama  # noqa: F401

import samplemore_nb as sm


@pytest.mark.parametrize("server", ["embedded", "ollama"])
def test_a_real_sweep_holds_its_budgets_and_resumes_for_free(server, tmp_path, request):
    questions = tmp_path / "questions.csv"
    questions.write_text("Question;Answer\nWhat is 2 + 3?;5\nWhat is 4 + 4?;8\n", encoding="utf-8")
    grid = {
        "models": SMALLEST if server == "embedded" else request.getfixturevalue("real_ollama"),
        "strategies": ["cot", "self_refine", "majority_vote"],
        "tasks": questions,
        "budgets": [24, 64],
        "prompts": {"solve": "{question} Answer in one sentence."},
        "concurrency": 2,
        "out": tmp_path / "out",
    }
    first = sm.sweep(**grid)
    assert (first.runs.status == "ok").sum() == 12 and (first.runs.completion_tokens <= first.runs.budget).all()
    assert first.runs.answer.notna().any() and (first.calls.completion_tokens <= first.calls.cap).all()
    again = sm.sweep(**grid)
    assert outcomes(again) == outcomes(first) and len(again.calls) == len(first.calls)
