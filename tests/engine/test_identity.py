"""What counts as the same model, task and strategy: nothing is counted twice, and nothing vanishes."""

import dataclasses
import json
import shutil
import sys

import pytest
from engine_kit import outcomes, run, tasks, varied, words
from scripted_server import Fault, Reply, ScriptedServer

import samplemore_nb as sm


@pytest.fixture
def server():
    with ScriptedServer(words(10)) as server:
        yield server


def cell(source):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return namespace["mine"]


def counts(results, by):
    return dict(results.store.rows(f"select {by}, count(*) from runs group by all"))


STRATEGY = """
import dataclasses
@dataclasses.dataclass(slots=True)
class Style:
    note: str = "Be careful."
    @property
    def suffix(self):
        return ""
async def mine(question, model):
    return (await model.ask(question.prompt + Style().note)).answer + Style().suffix
"""


@pytest.mark.parametrize(
    ("old", "new", "new_calls", "answer"),
    [("careful", "bold", 1, "4"), ('return ""', 'return "0"', 0, "40"), ("import", "# Why.\nimport", 0, "4")],
)
def test_an_edit_to_anything_that_a_strategy_uses_gives_the_new_answers(tmp_path, server, old, new, new_calls, answer):
    run(server, tmp_path, [cell(STRATEGY)], top_up=False)
    own = run(server, tmp_path, [cell(STRATEGY.replace(old, new))], top_up=False)
    for results in (own, sm.load(tmp_path)):
        assert results.store.rows("select strategy, answer from runs") == [("mine", answer)]
    assert len(server.requests) == 1 + new_calls


def test_one_row_never_mixes_two_versions_of_a_users_strategy(tmp_path, server):
    run(server, tmp_path, [cell(STRATEGY)], tasks(3), top_up=False)
    run(server, tmp_path, [cell(STRATEGY.replace('return ""', 'return "0"'))], tasks(1), top_up=False)
    assert counts(sm.load(tmp_path), "answer") == {"40": 3}
    run(server, tmp_path, [cell(STRATEGY.replace("careful", "bold"))], tasks(1), top_up=False)
    assert counts(sm.load(tmp_path), "strategy") == {"mine": 1, "mine (version 1)": 2}


def test_an_unchanged_strategy_of_a_users_own_stores_nothing_new(tmp_path, server):
    for _ in range(3):
        results = run(server, tmp_path, [cell(STRATEGY)], tasks(2))
    assert results.store.rows("select count(*) from stored_runs") == [(2,)]


def test_a_fixed_gold_reaches_every_stored_run_for_nothing(tmp_path, server):
    assert not run(server, tmp_path, ["fixed_3", "self_refine"], tasks(2, gold="5")).runs.correct.any()
    sent = len(server.requests)
    run(server, tmp_path, ["cot"], tasks(2, gold="4"))
    results = sm.load(tmp_path)
    assert counts(results, "correct") == {True: 6} and len(server.requests) == sent
    assert results.store.rows("select bool_and(correct) from draws") == [(True,)]


def test_an_edit_to_what_a_users_grader_refers_to_reaches_every_stored_run(tmp_path, server):
    rule = {"accepts": True}
    graded = [dataclasses.replace(task, grader=lambda answer, gold: rule["accepts"]) for task in tasks(3)]
    assert run(server, tmp_path, ["fixed_2"], graded).runs.correct.all()
    rule["accepts"] = False
    run(server, tmp_path, ["cot"], graded, limit=1)
    assert counts(sm.load(tmp_path), "correct") == {False: 4} and len(server.requests) == 6


def test_a_copy_swept_with_another_tolerance_counts_nothing_twice(tmp_path):
    lenient = [dataclasses.replace(task, grader_params={"tolerance": 1}) for task in tasks(12)]
    with ScriptedServer(varied) as server:
        first = run(server, tmp_path / "a", ["cot", "fixed_3"], tasks(12))
        shutil.copytree(tmp_path / "a", tmp_path / "b")
        run(server, tmp_path / "a", ["fixed_2"], tasks(12))
        run(server, tmp_path / "b", ["cot", "fixed_3"], lenient)
    both = sm.load(tmp_path / "a", tmp_path / "b")
    assert counts(both, "strategy") == {"cot": 12, "fixed_2": 12, "fixed_3": 12} and len(both.calls) == 36
    assert both.store.rows("select count(*) from tasks") == [(12,)] and "5" in set(first.runs.answer)
    assert both.store.rows("select count(*) from runs where correct != (answer in ('4', '5'))") == [(0,)]
    assert both.store.rows("select count(*), count(distinct call_id) from draws") == [(36, 36)]


@pytest.mark.parametrize(
    ("change", "names"),
    [
        ({"temperature": 0.2}, ["temperature=0.7", "temperature=0.2"]),
        ({"prompts": {"system": "Be brief."}}, ["system prompt=default", "system prompt=1"]),
    ],
)
def test_other_settings_are_shown_beside_the_first_and_named_by_what_differs(tmp_path, server, change, names):
    run(server, tmp_path, ["cot", "fixed_1"], tasks(2))
    assert counts(run(server, tmp_path, ["cot"], tasks(1), **change), "model") == {"openai/scripted": 1}
    first, second = (f"openai/scripted ({name})" for name in names)
    assert counts(sm.load(tmp_path), "model") == {first: 4, second: 1} and len(server.requests) == 3


def test_other_parameters_are_shown_beside_the_first(tmp_path, server):
    for step_size in (2, 4):
        run(server, tmp_path, [{"name": "adaptive", "step_size": step_size}])
    assert counts(sm.load(tmp_path), "strategy") == {"adaptive (step_size=2)": 1, "adaptive (step_size=4)": 1}


def test_temperatures_make_setups_and_a_models_own_wins(tmp_path, server):
    models = [server.model(label="a"), server.model("openai/other", label="b", temperature=0.1)]
    results = run(server, tmp_path, ["cot"], models=models, temperature=[0.3, 1])
    assert sorted(results.runs.model) == ["a (temperature=0.3)", "a (temperature=1)", "b"]
    assert sorted(request.body["temperature"] for request in server.requests) == [0.1, 0.3, 1]


def test_setups_that_differ_only_in_a_later_prompt_share_their_draws(tmp_path, server):
    models = [server.model(label="plain"), server.model(label="harsh", prompts={"critique": "Find the mistake."})]
    results = run(server, tmp_path, [{"name": "self_refine", "rounds": 1}], models=models, top_up=False)
    assert len(results.runs) == 2 and sorted(results.calls.label).count("sample") == 1


def test_a_sweep_that_dies_on_a_bad_key_changes_nothing(tmp_path, server):
    before = outcomes(run(server, tmp_path, ["cot"], tasks(2)))
    server.script = Fault(401, "Incorrect API key")
    with pytest.raises(sm.ServerUnusable):
        run(server, tmp_path, ["cot"], tasks(2), temperature=0.2)
    assert outcomes(sm.load(tmp_path)) == before


@pytest.mark.parametrize("together", [True, False])
def test_one_name_on_two_servers_is_two_models(tmp_path, server, together):
    with ScriptedServer(words(10, 5)) as other:
        models = [server.model(label="right"), other.model(label="wrong")]
        for each in [models] if together else models:
            run(server, tmp_path, ["cot"], models=each)
    assert sm.load(tmp_path).store.rows("select model, correct from runs order by 1") == [
        ("right", True),
        ("wrong", False),
    ]


def test_a_model_keeps_its_calls_when_its_server_moves_or_its_label_changes(tmp_path, server):
    run(server, tmp_path, ["cot"], models=server.model(label="first"))
    run(server, tmp_path, ["cot"], models=server.model(label="second"))
    with ScriptedServer() as moved:
        run(server, tmp_path, ["fixed_1"], models=moved.model(label="first"))
    assert (len(server.requests), len(moved.requests)) == (1, 0)


def test_new_weights_under_the_same_name_draw_afresh(tmp_path, server):
    for digest in ("d1", "d1", "d2"):
        server.digest = digest
        assert len(run(server, tmp_path, ["cot"], models=server.model("ollama/scripted")).runs) == 1
    assert len(server.requests) == 2 and sm.load(tmp_path).runs.model.nunique() == 2


def write_tasks(path, *prompts):
    path.parent.mkdir(exist_ok=True)
    path.write_text("id,prompt,answer\n" + "".join(f"{n},{each},4\n" for n, each in enumerate(prompts)), "utf-8")
    return path


def test_two_files_of_one_name_keep_their_own_tasks(tmp_path, server):
    run(server, tmp_path / "out", ["cot"], write_tasks(tmp_path / "a/test.csv", "One?", "Two?"))
    run(server, tmp_path / "out", ["cot"], write_tasks(tmp_path / "b/test.csv", "Three?", "Four?"))
    runs = sm.load(tmp_path / "out").runs
    assert runs.task_id.tolist() == ["0", "0 (2)", "1", "1 (2)"] and runs.group.nunique() == 4


def test_an_edited_or_renumbered_question_is_kept_but_is_no_new_evidence(tmp_path, server):
    run(server, tmp_path / "out", ["cot"], write_tasks(tmp_path / "test.csv", "One?", "Two?"))
    run(server, tmp_path / "out", ["cot"], write_tasks(tmp_path / "test.csv", "Uno?", "Two?"))
    run(server, tmp_path / "out", ["cot"], [sm.Task("second", "Two?", "4")])
    runs = sm.load(tmp_path / "out").runs
    assert (len(runs), runs.group.nunique()) == (4, 2)


def test_runs_under_another_answer_format_are_another_setup(tmp_path, server):
    run(server, tmp_path, ["cot", "fixed_2"], tasks(2))
    boxed = sm.Grader("boxed", instruction="Put it in a box.")
    run(server, tmp_path, ["cot"], [dataclasses.replace(task, grader=boxed) for task in tasks(2)])
    results = sm.load(tmp_path)
    assert counts(results, "model") == {"openai/scripted": 2, "openai/scripted (earlier answer format)": 4}
    assert results.runs.task_id.nunique() == 2 and not results.runs.diverged.any()


def test_a_sweep_returns_its_own_grid_and_load_returns_the_folder(tmp_path, server):
    run(server, tmp_path, ["cot", "fixed_2"], tasks(2), budgets=[50, 60], seeds=2)
    assert len(run(server, tmp_path, ["cot"], tasks(1), budgets=[50]).runs) == 1
    assert len(sm.load(tmp_path).runs) == 16


def test_folders_that_mean_different_things_by_a_name_are_not_pooled(tmp_path, server):
    for name, temperature in (("warm", 0.7), ("again", 0.7), ("hot", 1.2)):
        run(server, tmp_path / name, ["cot"], temperature=temperature)
    assert len(sm.load(tmp_path / "warm", tmp_path / "again").runs) == 1
    assert sm.load(tmp_path / "warm", tmp_path / "hot").runs.model.nunique() == 2


def test_two_folders_strategies_of_one_name_are_told_apart(tmp_path, server):
    async def mine(question, model):
        return "4"

    run(server, tmp_path / "a", [mine], top_up=False)

    async def mine(question, model):
        return "5"

    run(server, tmp_path / "b", [mine], top_up=False)
    assert sm.load(tmp_path / "a", tmp_path / "b").runs.strategy.tolist() == ["mine (folder=a)", "mine (folder=b)"]


def test_sys_exit_in_a_users_strategy_is_an_error_run(tmp_path, server):
    async def quits(question, model):
        sys.exit(3)

    runs = run(server, tmp_path, ["cot", quits]).runs
    assert runs.status.tolist() == ["ok", "error"] and runs.error[1].startswith("SystemExit: 3 (in quits")


def test_no_key_address_or_path_is_stored(tmp_path, server):
    file = write_tasks(tmp_path / "private-folder/test.csv", "One?")
    results = run(server, tmp_path / "out", ["cot"], file, models=server.model(api_key="sk-very-secret"))
    stored = [path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()]
    stored += [str(results.store.rows(f"select * exclude file from stored_{t}")).encode() for t in ("calls", "tasks")]
    assert not any(text in each for each in stored for text in (b"sk-very-secret", b"127.0.0.1", b"private-folder"))


def test_the_stored_arguments_repeat_the_sweep(tmp_path, server, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    strategies = ["cot", {"name": "adaptive", "max_samples": 6}]
    first = run(server, "out", strategies, {"generate": "math", "count": 2}, budgets=[50])
    assert sm.sweep(**first.store.sweeps[0]["arguments"]).runs.run_key.tolist() == first.runs.run_key.tolist()


def test_replies_of_a_server_that_ignored_think_are_not_used_once_it_is_mended(tmp_path):
    with ScriptedServer(Reply("Answer: 5", thinking="Let me see.")) as server:
        grid = {"task_list": tasks(8), "models": server.model(think=False), "concurrency": 1}
        with pytest.raises(sm.ServerUnusable, match="told not to think"):
            run(server, tmp_path, ["cot"], **grid)
        server.script = words(10)
        for _ in range(2):
            assert run(server, tmp_path, ["cot"], **grid).runs.answer.tolist() == ["4"] * 8
    assert len(server.requests) == 5 + 8


@pytest.mark.parametrize(("effort", "new_calls"), [("none", 2), ("low", 0)])
def test_format_1_calls_that_lacked_a_temperature_are_used_only_where_none_is_sent(server, tmp_path, effort, new_calls):
    grid = {"task_list": tasks(2), "models": server.model("openai/gpt-5.1", reasoning_effort=effort)}
    run(server, tmp_path, ["cot"], **grid)
    [path] = tmp_path.glob("sweeps/*.json")
    manifest = json.loads(path.read_text())
    del manifest["models"][0]["server"]  # as in format 1
    path.write_text(json.dumps(manifest))
    for _ in range(2):
        run(server, tmp_path, ["fixed_1"], **grid)
    assert len(server.requests) == 2 + new_calls
