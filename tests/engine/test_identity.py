import dataclasses

import pytest
from engine_kit import run, tasks, words
from scripted_server import ScriptedServer

import samplemore_nb as sm
from samplemore_nb.grading import make_grader
from samplemore_nb.sweep.identity import Fingerprints


@pytest.fixture
def server():
    with ScriptedServer(words(10)) as server:
        yield server


def cell(source):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return namespace["mine"]


STRATEGY = """
NOTE = "Be careful."
def worded(question):
    return question.prompt + NOTE
async def mine(question, model, tries=1):
    return (await model.ask(worded(question))).answer
"""


@pytest.mark.parametrize(
    ("old", "new", "new_calls", "answer"),
    [("careful", "bold", 1, "4"), ("+ NOTE", "+ NOTE * 2", 1, "4"), (".answer", ".answer + '0'", 0, "40")],
)
def test_editing_a_strategy_or_what_it_refers_to_never_reuses_its_runs(tmp_path, server, old, new, new_calls, answer):
    first = run(server, tmp_path, [cell(STRATEGY)], top_up=False).runs.run_key[0]
    assert run(server, tmp_path, [cell("\n\n" + STRATEGY)], top_up=False).runs.run_key[0] == first
    run(server, tmp_path, [cell(STRATEGY.replace(old, new))], top_up=False)
    runs = sm.load(tmp_path).runs
    assert runs.answer.tolist() == [answer] and runs.run_key[0] != first and len(server.requests) == 1 + new_calls


def test_a_fixed_gold_or_grader_regrades_stored_calls_for_free(tmp_path, server):
    assert not run(server, tmp_path, ["fixed_3"], tasks(1, gold="5")).runs.correct[0]
    assert run(server, tmp_path, ["fixed_3"], tasks(1, gold="4")).runs.correct[0]
    strict = dataclasses.replace(
        tasks(1)[0], grader=dataclasses.replace(make_grader("numeric"), check=lambda answer, gold: False)
    )
    run(server, tmp_path, ["fixed_3"], [strict])
    assert sm.load(tmp_path).runs.correct.tolist() == [False] and len(server.requests) == 3


@pytest.mark.parametrize("change", [{"temperature": 0.2}, {"prompts": {"solve": "{question} \\boxed{}"}}])
def test_changed_settings_replace_the_old_rows(tmp_path, server, change):
    run(server, tmp_path, ["cot", "fixed_1"], tasks(2))
    run(server, tmp_path, ["cot"], tasks(1), **change)
    assert len(sm.load(tmp_path).runs) == 1 and len(server.requests) == 3
    run(server, tmp_path, ["cot"], tasks(1))
    assert len(sm.load(tmp_path).runs) == 4 and len(server.requests) == 3


def test_new_weights_under_the_same_name_draw_afresh(tmp_path, server):
    for digest in ("d1", "d1", "d2"):
        server.digest = digest
        assert len(run(server, tmp_path, ["cot"], models=server.model("ollama/scripted")).runs) == 1
    assert len(server.requests) == 2


def test_rows_edited_or_removed_in_a_file_leave_the_tables(tmp_path, server):
    file = tmp_path / "questions.csv"
    for rows in ("One?,4\nTwo?,4\nThree?,4", "Uno?,4\nTwo?,4"):
        file.write_text(f"prompt,answer\n{rows}\n", encoding="utf-8")
        run(server, tmp_path / "out", ["cot"], file)
    run(server, tmp_path / "out", ["cot"], file, limit=1)
    prompts = sm.load(tmp_path / "out").store.rows("select prompt from runs join tasks using (task_id) order by 1")
    assert prompts == [("Two?",), ("Uno?",)] and len(server.requests) == 4


def test_a_sweep_returns_its_own_grid_and_load_returns_the_folder(tmp_path, server):
    run(server, tmp_path, ["cot", "fixed_2"], tasks(2), budgets=[50, 60], seeds=2)
    assert len(run(server, tmp_path, ["cot"], tasks(1), budgets=[50]).runs) == 1
    assert len(sm.load(tmp_path).runs) == 16


def test_folders_that_mean_different_things_by_a_name_are_not_pooled(tmp_path, server):
    for name, temperature in (("warm", 0.7), ("again", 0.7), ("hot", 1.2)):
        run(server, tmp_path / name, ["cot"], temperature=temperature)
    assert len(sm.load(tmp_path / "warm", tmp_path / "again").runs) == 1
    assert sm.load(tmp_path / "warm", tmp_path / "hot").runs.model.tolist() == [
        "openai/scripted (hot)",
        "openai/scripted (warm)",
    ]


def test_no_key_or_address_is_stored(tmp_path, server):
    results = run(server, tmp_path, ["cot"], models=server.model(api_key="sk-very-secret"))
    stored = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()] + [results.calls.to_csv().encode()]
    assert not any(b"sk-very-secret" in content or b"127.0.0.1" in content for content in stored)


def test_what_a_grader_refers_to_is_in_its_key_and_is_read_once():
    class Counted(dict):
        reads = 0

        def items(self):
            Counted.reads += 1
            return super().items()

    table = Counted(limit=1)
    graders = [lambda answer, gold: table["limit"] for _ in range(50)]
    [before] = set(map(Fingerprints(), graders))
    assert Counted.reads == 1
    table["limit"] = 2
    assert Fingerprints()(graders[0]) != before


def test_the_stored_arguments_repeat_the_sweep(tmp_path, server, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    strategies = ["cot", {"name": "adaptive", "max_samples": 6}]
    first = run(server, "out", strategies, {"generate": "math", "count": 2}, budgets=[50])
    assert sm.sweep(**first.store.sweeps[0]["arguments"]).runs.run_key.tolist() == first.runs.run_key.tolist()
