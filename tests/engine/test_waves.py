"""The order of a sweep's work, the draws that it leaves, and what reaches each call."""

import dataclasses

import pytest
from engine_kit import run, tasks, varied, words
from scripted_server import HANG, Fault, ScriptedServer

import samplemore_nb as sm
from samplemore_nb.engine.model_keys import with_model_keys
from samplemore_nb.engine.plan import make_plan
from samplemore_nb.engine.progress import Counts, Reporter
from samplemore_nb.engine.settings import Settings
from samplemore_nb.engine.workers import take_turns

DEPTHS = "select depth, count(distinct task_id) from draws group by all order by all"


def test_all_models_advance_together_in_a_seeded_order(tmp_path):
    with ScriptedServer(words(10), latency=0.005) as server:
        models = [server.model("openai/a"), server.model("openai/b")]
        run(server, tmp_path / "first", ["cot"], tasks(40), models=models, concurrency=1)
        asked = [(request.body["model"], request.last) for request in server.requests]
        run(server, tmp_path / "again", ["cot"], tasks(40)[::-1], models=models[0], concurrency=1)
    order = [prompt for model, prompt in asked if model == "a"]
    assert order == [request.last for request in server.requests[80:]] != sorted(order)
    assert all(abs(asked.index(("a", prompt)) - asked.index(("b", prompt))) < 6 for prompt in order)


def test_models_that_one_machine_must_load_take_turns():
    models = ["local/a.gguf", "local/b.gguf", "openai/c", sm.Model("local/a.gguf", label="cold", temperature=0.1)]
    plan = make_plan(Settings(models=models, strategies="cot", tasks=tasks(1)))
    turns = take_turns(with_model_keys(plan.setups, []))
    assert [[s.model.display_name for s in turn] for turn in turns] == [
        ["local/a.gguf", "openai/c", "cold"],
        ["local/b.gguf"],
    ]


def test_turns_change_with_each_wave(tmp_path):
    with ScriptedServer(words(10)) as server:
        models = [server.model("ollama/scripted", label=f"top {k}", top_k=k) for k in (1, 2)]
        assert len(run(server, tmp_path, ["cot"], tasks(40), models=models).runs) == 80
    served = [request.body["options"]["top_k"] for request in server.requests]
    assert served == [1] * 16 + [2] * 32 + [1] * 24 + [2] * 8


def test_the_time_left_counts_every_models_turn(tmp_path, monkeypatch):
    shares, finish_task = [], Counts.finish_task
    reporters, begin = [], Reporter.begin

    def note_share(counts, task):
        finish_task(counts, task)
        shares.append(reporters[0]._fraction_done(counts.paid_tokens))

    monkeypatch.setattr(Reporter, "begin", lambda self, *stage: (reporters.append(self), begin(self, *stage)))
    monkeypatch.setattr(Counts, "finish_task", note_share)
    with ScriptedServer(words(10)) as server:
        models = [server.model("ollama/scripted", label=f"top {k}", top_k=k) for k in (1, 2)]
        run(server, tmp_path, ["cot"], tasks(10), models=models)
    assert (shares[9], shares[-1]) == (0.5, 1)


def test_a_study_has_its_curve_after_a_sweep_without_a_budget(tmp_path):
    with ScriptedServer(varied) as server:
        run(server, tmp_path, ["cot"], tasks(8))
        study = run(server, tmp_path, ["self_refine"], tasks(8), budgets=[300])
    [(depth, count)] = sm.load(tmp_path).store.rows(DEPTHS)
    assert [(depth, count)] == study.store.rows(DEPTHS) and depth > 5 and count == 8


def test_a_task_with_one_draw_does_not_cut_the_others_depth(tmp_path):
    with ScriptedServer(varied) as server:
        run(server, tmp_path, ["fixed_5"], tasks(6))
        run(server, tmp_path, ["cot"], tasks(7))
    assert sm.load(tmp_path).store.rows(DEPTHS) == [(1, 1), (5, 6)]


def test_a_refused_draw_is_recorded_and_tried_again_by_the_next_sweep(tmp_path):
    def refuse_one(request):
        seeds = [each.seed for each in server.requests if each.messages == request.messages]
        return Fault(400) if "Question 2?" in request.last and seeds[2:3] == [request.seed] else varied(request)

    with ScriptedServer(refuse_one) as server:
        results = run(server, tmp_path, ["self_refine"], tasks(5), budgets=[300], concurrency=1)
        assert results.store.rows("select task_id, position from draws where status = 'error'") == [("t002", 2)]
        [(depth, _)] = results.store.rows(DEPTHS)
        server.script = varied
        results = run(server, tmp_path, ["self_refine"], tasks(5), budgets=[300])
    assert depth > 5 and results.store.rows("select distinct status from draws") == [("ok",)]


def test_plain_votes_are_not_topped_up(tmp_path):
    with ScriptedServer(varied) as server:
        run(server, tmp_path, ["cot", "fixed_4", "fixed_8"], tasks(10), budgets=[2000])
    assert len(server.requests) == 80


def test_system_and_few_shot_messages_open_every_call(tmp_path):
    shots = [{"role": "user", "content": "1 + 1?"}, {"role": "assistant", "content": "Answer: 2"}]
    task = dataclasses.replace(tasks(1)[0], messages=shots)
    with ScriptedServer(varied) as server:
        strategies = ["self_refine", "best_of_n", "debate", "react"]
        run(server, tmp_path, strategies, [task], budgets=[400], prompts={"system": "Be brief."})
    assert all(r.messages[:3] == [{"role": "system", "content": "Be brief."}, *shots] for r in server.requests)
    assert len({request.last for request in server.requests}) > 4


def test_tasks_without_gold_are_run_and_not_scored(tmp_path):
    with ScriptedServer(varied) as server:
        results = run(server, tmp_path, ["fixed_3"], [sm.Task("a", "Well?", None, "auto")])
    assert results.store.rows("select status, correct, answer is null from runs") == [("ok", None, False)]


def test_columns_and_grader_reach_the_task_file(tmp_path):
    (tmp_path / "t.csv").write_text("text,team,size\nMy card fails.,billing,S\nIt crashes.,bugs,L\n", encoding="utf-8")
    with ScriptedServer("Answer: bugs") as server:
        how = {"columns": {"prompt": "text", "answer": "team"}, "grader": "label"}
        results = run(server, tmp_path / "out", ["cot"], tmp_path / "t.csv", **how)
    query = "select metadata ->> 'size', correct from runs join tasks using (task_id) order by 1"
    assert results.store.rows(query) == [("L", True), ("S", False)]


def test_a_grader_that_returns_no_verdict_ends_the_sweep(tmp_path):
    with ScriptedServer() as server, pytest.raises(sm.InputError, match="INCORRECT"):
        run(server, tmp_path, ["cot"], [sm.Task("a", "Well?", "4", lambda answer, gold: "INCORRECT")])


@pytest.mark.parametrize("trouble", ["no usage", "time-outs"])
def test_max_cost_counts_what_the_server_does_not_report_at_its_worst(tmp_path, monkeypatch, trouble):
    monkeypatch.setattr("samplemore_nb.models.client.BACKOFF_SECONDS", 0.001)

    def every_other_hangs(request):
        return HANG if trouble == "time-outs" and len(server.requests) % 2 else words(100)

    with ScriptedServer(every_other_hangs, usage=trouble != "no usage") as server:
        model = server.model(input_price=0, output_price=1000, timeout=0.3)
        results = run(server, tmp_path, ["cot"], tasks(30), models=model, budgets=[100], max_cost=0.65, concurrency=1)
    assert len(server.requests) == 6 and results.calls.dollars.sum() == pytest.approx(0.6)


def test_a_later_sweep_without_prices_does_not_make_earlier_calls_free(tmp_path):
    with ScriptedServer(words(100)) as server:
        run(server, tmp_path, ["cot"], models=server.model(input_price=0, output_price=1000))
        run(server, tmp_path, ["fixed_1"])
        assert sm.load(tmp_path).calls.dollars.tolist() == pytest.approx([0.1])
        run(server, tmp_path, ["cot"], models=server.model(input_price=0, output_price=2000))
    assert sm.load(tmp_path).runs.dollars.tolist() == pytest.approx([0.2, 0.2])


def test_new_prices_keep_the_prompts_cost_of_a_call_without_usage(tmp_path):
    with ScriptedServer(words(10), usage=False) as server:
        first = run(server, tmp_path, ["cot"], models=server.model(input_price=1000, output_price=0), budgets=[50])
        again = run(server, tmp_path, ["cot"], models=server.model(input_price=3000, output_price=0), budgets=[50])
    [cost] = first.calls.dollars
    assert cost > 0 and [*again.calls.dollars, *again.runs.dollars] == pytest.approx([3 * cost] * 2)
