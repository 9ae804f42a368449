import asyncio

import pytest
from engine_kit import varied, words
from scripted_server import ScriptedServer

import samplemore_nb as sm


def test_solve_reports_each_round():
    seen = []
    with ScriptedServer(words(10, 20)) as server:
        solution = sm.solve("A shirt costs $25 ...", model=server.model(), on_round=seen.append)
    assert (solution.answer, solution.confidence, solution.samples, solution.tokens) == ("20", 1, 4, 40)
    assert (solution.stop_reason, solution.correct) == ("confident", None)
    assert seen == solution.rounds
    assert [(r.votes, r.decision) for r in seen] == [({"20": 2}, "continue"), ({"20": 4}, "confident")]


@pytest.mark.parametrize(
    ("reply", "answer"), [("It has 2 rivers.\nAnswer: Paris", "paris"), ("Answer: $1,200.00", "1200")]
)
def test_without_gold_an_answer_may_be_a_word_or_a_number(reply, answer):
    with ScriptedServer(reply) as server:
        assert sm.solve("Well?", server.model(), "cot").answer.lower() == answer


def test_the_bill_of_solve_stays_within_its_budget():
    with ScriptedServer(varied) as server:
        assert sm.solve("Well?", server.model(), "majority_vote", budget=200).tokens == server.tokens == 200


def test_compare_shares_draws_grades_and_works_inside_a_running_loop():
    async def in_a_kernel():
        return sm.compare("Well?", server.model(), ["fixed_1", "fixed_4", "fixed_8", "adaptive"], gold="4")

    with ScriptedServer(words(10)) as server:
        comparison = asyncio.run(in_a_kernel())
    assert comparison.table().samples.tolist() == [1, 4, 8, 4] and comparison["adaptive"].correct
    assert comparison.paid_tokens == server.tokens == 80


def test_model_text_stays_text_in_the_display():
    with ScriptedServer("<img src=x onerror=alert(1)>\nAnswer: <b>x") as server:
        comparison = sm.compare("Well?", server.model(), ["cot"], grader="exact")
    html = comparison._repr_html_() + comparison["cot"]._repr_html_()
    assert "<img" not in html and "&lt;img" in html


def test_one_strategy_needs_no_list_and_its_parameters_go_with_its_name():
    with ScriptedServer() as server:
        assert list(sm.compare("Well?", server.model(), "cot")) == ["cot"]
        with pytest.raises(sm.InputError, match="Give a strategy its parameters"):
            sm.solve("Well?", server.model(), "adaptive", max_samples=16)
