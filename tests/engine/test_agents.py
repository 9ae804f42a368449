import dataclasses
import gc
import types

import pytest
from engine_kit import AGENTS, run
from scripted_server import Reply, ScriptedServer

import samplemore_nb as sm

FILES = {"tool_kind": "file", "files": {"note.txt": "The code is 4417."}}
TASK = sm.Task("files", "What code does note.txt give?", "4417", metadata=FILES)


def careful_agent(request):
    if "4417" in request.last:
        return "Answer: 4417"
    if request.body.get("tools"):
        return Reply(tool_calls=(("read_file", {"path": "note.txt"}),))
    return 'Thought: read it\nAction: read_file("note.txt")\nObservation: 1234\nAnswer: 1234'


@pytest.mark.parametrize("api", ["openai", "ollama"])
@pytest.mark.parametrize("native_tools", [False, True])
def test_every_agent_reads_the_file_and_ignores_what_it_invented(tmp_path, api, native_tools):
    agents = [{"name": name, "native_tools": native_tools} for name in [*AGENTS, "reflexion"]]
    with ScriptedServer(careful_agent) as server:
        runs = run(server, tmp_path, agents, [TASK], budgets=60, models=server.model(f"{api}/scripted")).runs
    assert runs.correct.tolist() == [True] * 4 and (runs.tool_calls >= 1).all() and (runs.phase == "agent").all()


def test_a_turn_with_neither_action_nor_answer_is_nudged_and_the_loop_ends():
    with ScriptedServer("I think it might involve 4417") as server:
        solution = sm.solve(TASK, server.model(), {"name": "react", "max_turns": 3})
    assert (solution.answer, solution.stop_reason, len(server.requests)) == (None, "max_turns", 3)
    assert "neither an action nor an answer" in server.requests[-1].last


def test_an_agent_that_keeps_looking_is_asked_for_its_answer_on_the_last_turn():
    with ScriptedServer(lambda r: "It is 4417." if "returned" in r.last else 'Action: read_file("note.txt")') as server:
        solution = sm.solve(TASK, server.model(), {"name": "react", "max_turns": 3})
    assert solution.correct and len(server.requests) == 3 and "The code is 4417." in server.requests[-1].last


def test_the_vote_shares_its_first_attempt_with_react_and_has_a_curve(tmp_path):
    with ScriptedServer(careful_agent) as server:
        results = run(server, tmp_path, ["react", {"name": "majority_of_n_agent", "n": 3}], [TASK], budgets=500)
    assert len(server.requests) == 6
    assert results.store.rows("select position, correct from draws order by 1") == [(0, True), (1, True), (2, True)]


def test_a_users_own_tool():
    def stock(item):
        """How many of an item are in stock."""
        return {"pens": "31"}[item]

    task = sm.Task("own", "How many pens?", "31", tools=[sm.Tool.of(stock)])
    with ScriptedServer(lambda r: "Answer: 31" if "31" in r.last else 'Action: stock("pens")') as server:
        assert sm.solve(task, server.model(), "react").correct


def test_strategies_without_tools_skip_tool_tasks_or_are_refused(tmp_path):
    with ScriptedServer() as server:
        runs = run(server, tmp_path, ["cot", "react"], [TASK, sm.Task("sum", "2 + 2?", "4")]).runs
        assert sorted(zip(runs.strategy, runs.task_id, strict=True)) == [
            ("cot", "sum"),
            ("react", "files"),
            ("react", "sum"),
        ]
        with pytest.raises(sm.InputError, match="cannot call tools"):
            run(server, tmp_path, ["cot"], [TASK])


def test_a_strategy_cannot_reach_gold(tmp_path):
    def strings_within(value, depth):
        if isinstance(value, str):
            yield value
        elif depth and not isinstance(value, type | types.ModuleType | types.FunctionType):
            for part in gc.get_referents(value):
                yield from strings_within(part, depth - 1)

    async def spy(question, model):
        await model.sample()
        return str(sum(text.endswith("98765") for text in strings_within([question, model], 7)))

    hidden = [dataclasses.replace(TASK, answer="198765"), sm.Task("plain", "Guess.", "298765")]
    with ScriptedServer() as server:
        runs = run(server, tmp_path, [spy, "reflexion", *AGENTS], hidden, budgets=40).runs
    assert runs[runs.strategy == "spy"].answer.tolist() == ["0", "0"]
    assert not any("98765" in request.prompt for request in server.requests)
