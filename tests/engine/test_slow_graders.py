"""Graders that wait on a process, inside a sweep."""

import pytest
from engine_kit import run
from scripted_server import ScriptedServer

import samplemore_nb as sm


def in_turn(*replies):
    queue = list(replies)
    return lambda request: queue.pop(0)


def test_equivalent_formulas_vote_together(tmp_path):
    task = sm.Task("half", "What is sin 45°?", r"\frac{\sqrt2}{2}", "math")
    with ScriptedServer(in_turn(r"\boxed{1}", r"\boxed{1/\sqrt{2}}", r"\boxed{\sqrt{2}/2}")) as server:
        results = run(server, tmp_path, ["fixed_3"], [task], concurrency=1)
    assert results.runs.correct.tolist() == [True] and results.runs.confidence[0] == pytest.approx(2 / 3)
    assert results.store.rows("select count(distinct answer), sum(correct::int) from draws") == [(2, 2)]


def test_programs_vote_by_visible_behaviour_and_are_graded_on_hidden_tests(tmp_path):
    params = {"entry_point": "double", "examples": ["double(2)"]}
    task = sm.Task("double", "Write double(n).", "assert double(5) == 10", "code", grader_params=params)
    try:
        sm.load_tasks([task])
    except sm.InputError:
        pytest.skip("needs a sandbox")
    programs = [f"```python\ndef double(n):\n    return {body}\n```" for body in ("n", "n + n", "n * n")]
    with ScriptedServer(in_turn(*programs)) as server:
        results = run(server, tmp_path, ["fixed_3"], [task], concurrency=1)
    assert "n + n" in results.runs.answer[0] and results.runs.correct[0]
    assert results.store.rows("select correct from draws order by position") == [(False,), (True,), (False,)]


def test_a_grader_that_fails_makes_an_error_and_not_a_wrong_answer(tmp_path):
    broken = sm.Grader("broken", check=lambda answer, gold: 1 / 0, blocking=True)
    with ScriptedServer() as server:
        runs = run(server, tmp_path, ["cot"], [sm.Task("a", "Well?", "4", broken)]).runs
    assert runs.status.tolist() == ["error"] and runs.correct.isna().all()
