"""A cap on one call, continuing a reply, and budget forcing."""

import pytest
from engine_kit import outcomes, run, tasks
from scripted_server import Reply, ScriptedServer

import samplemore_nb as sm


def thinker(request):
    """It thinks for 100 tokens and answers 5, but 4 after a second thought or when it is made to answer."""
    prefix = request.last if request.messages[-1]["role"] == "assistant" else ""
    if "17," in prefix:
        return " 18, 19,"
    if prefix.endswith("Final answer:"):
        return " 4\n\nThat is so" + " because" * 100
    if prefix.endswith("Wait"):
        return Reply("Answer: 4", thinking=" again" * 50)
    return Reply("Answer: 5", thinking="hm " * 100)


@pytest.fixture
def server():
    with ScriptedServer(thinker) as scripted:
        yield scripted


def test_thinking_that_would_overrun_is_ended_within_the_budget(server, tmp_path):
    settings = {"budgets": [2, 40, 90, 400], "top_up": False}
    results = run(server, tmp_path, ["cot", "budget_forcing"], **settings)
    runs = results.runs.set_index(["strategy", "budget"]).sort_index()
    assert runs.loc["cot"]["answer"].fillna("").tolist() == ["", "", "", "5"]
    forced = runs.loc["budget_forcing"]
    assert forced["answer"].tolist()[1:] == ["4", "4", "5"]
    assert forced["completion_tokens"].tolist() == [2, 40, 90, 102]
    assert forced["stop_reason"].tolist()[1:] == ["forced", "forced", "done"]
    assert "<think>\n" + "hm " * 57 + "hm\n</think>\n\nFinal answer:" in [each.last for each in server.requests]
    assert "saw none" not in sm.transcript_text(results, forced["run_key"][90])
    assert "saw none" in sm.transcript_text(results, runs["run_key"]["cot", 90])

    sent = len(server.requests)
    assert outcomes(run(server, tmp_path, ["cot", "budget_forcing"], **settings)) == outcomes(results)
    assert not sm.load(tmp_path).regrade("exact").runs["diverged"].any() and len(server.requests) == sent
    alone = sm.solve("Question 0?", server.model(), "budget_forcing", budget=90)
    assert (alone.answer, alone.tokens) == ("4", 90)


@pytest.mark.parametrize(("budget", "calls", "tokens"), [(None, 3, 206), (400, 3, 206), (160, 3, 160), (134, 1, 102)])
def test_wait_makes_it_think_on_while_the_budget_lasts(server, budget, calls, tokens):
    solution = sm.solve("Well?", server.model(), {"name": "budget_forcing", "waits": 2}, budget=budget)
    assert (len(solution.steps), solution.tokens, solution.answer) == (calls, tokens, "4" if calls > 1 else "5")


def test_the_bill_stays_within_the_worst_case(server, tmp_path):
    model = server.model(input_price=1, output_price=3)
    strategies, settings = [{"name": "budget_forcing", "waits": 3}], {"budgets": [60, 120, 200, 210], "models": model}
    bill = run(server, tmp_path, strategies, tasks(3), dry_run=True, top_up=False, **settings)
    results = run(server, tmp_path, strategies, tasks(3), top_up=False, **settings)
    assert 3 * 560 < server.tokens <= bill.worst_case_tokens
    assert results.sql("select sum(dollars) from calls").iloc[0, 0] <= bill.worst_case_dollars


def test_a_server_that_cannot_continue_is_refused_before_any_task(server, tmp_path):
    server.script = "1, 2, 3"
    with pytest.raises(sm.ServerUnusable, match="does not continue"):
        run(server, tmp_path, ["cot", "budget_forcing"], budgets=100)
    assert not any("Question" in request.prompt for request in server.requests)
    hosted = server.model("openrouter/anthropic/claude-opus-5")
    with pytest.raises(sm.InputError, match="budget_forcing has the model continue a reply"):
        run(server, tmp_path, ["budget_forcing"], budgets=100, models=hosted)


def test_your_own_strategy_can_cap_read_and_continue_a_reply(server, tmp_path):
    def script(request):
        return (
            " 18," if "17," in request.last else " three. Answer: 4" if request.last == "one two" else "one two three"
        )

    async def in_two_parts(question, model):
        start = await model.ask(question.say("solve"), cap=2)
        assert (start.text, start.cut, start.answer) == ("one two", True, None)
        whole = await model.continue_reply(start)
        assert (whole.text, whole.cut, model.spent) == ("one two three. Answer: 4", False, 5)
        return whole

    server.script = script
    [row] = run(server, tmp_path, ["cot", in_two_parts], budgets=50).runs.query("family == 'custom'").itertuples()
    assert (row.status, row.correct, row.cut_calls) == ("ok", True, 0)
    assert (
        len({request.seed for request in server.requests if "Question" in request.prompt}) == len(server.requests) - 2
    )
