"""A results folder over time: old formats, copies, damage, growth."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from engine_kit import outcomes, run, tasks, varied, wait_until, words
from scripted_server import HANG, Reply, ScriptedServer
from stored_study import FORMAT_1_STUDY

import samplemore_nb as sm
from samplemore_nb.engine.progress import read_progress

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format1"  # written by 0.2.0, with the sweeps of `sweep_as_in_format_1`
TOTALS = "select model, count(*), sum(correct::int), sum(completion_tokens) from runs group by all order by all"
FORMAT_1_TOTALS = [("alone", 4, 2, 80), ("openai/scripted", 88, 58, 2173), ("sliced", 24, 7, 785)]
GRID = {"strategies": ["self_refine", "adaptive"], "task_list": tasks(4), "budgets": [100, 200]}


async def mine(question, model):
    return (await model.ask(question.prompt + " Again.")).answer


def sweep_as_in_format_1(server, out):
    both = [*tasks(6), sm.Task("tool", "Add 2 and 2.", "4", metadata={"tool_kind": "calc"})]
    strategies = ["cot", "self_refine", "best_of_n", "adaptive", "majority_vote", "react", mine]
    common = {"budgets": [30, 60], "check_cap": True}
    run(server, out, strategies, both, models=server.model(input_price=1, output_price=4), **common)
    strategies = ["self_refine", "debate", "reflexion", "best_of_n", "plan_then_act"]
    run(
        server,
        out,
        strategies,
        both[:2] + both[-1:],
        models=server.model(label="sliced"),
        allocation="sliced",
        **common,
    )
    prompts = {"solve": "{question} {instruction}"}
    run(server, out, ["fixed_2"], both[:2], models=server.model(label="alone"), share=False, prompts=prompts, **common)


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_format_1_opens_whole_and_is_not_written_to():
    before = files_of(FORMAT_1)
    results = sm.load(FORMAT_1)
    assert results.store.rows(TOTALS) == FORMAT_1_TOTALS and not results.store.problems
    assert results.store.rows("select count(*), sum(completion_tokens), min(len(messages)) from calls") == [
        (294, 2041, 1)
    ]
    assert results.store.rows("select count(*), sum(correct::int) from draws") == [(73, 40)]
    assert results.regrade("numeric").changes.empty and files_of(FORMAT_1) == before


def test_sweeping_format_1_again_pays_nothing(tmp_path):
    out = shutil.copytree(FORMAT_1, tmp_path / "old")
    with ScriptedServer() as server:
        sweep_as_in_format_1(server, out)
    results = sm.load(out)
    assert not server.requests and outcomes(results) == outcomes(sm.load(FORMAT_1))
    assert not results.store.problems and not results.store.unfinished()


def test_adding_to_format_1_keeps_all_of_it(tmp_path):
    out = shutil.copytree(FORMAT_1, tmp_path / "old")
    with ScriptedServer() as server:
        run(server, out, ["fixed_2"], tasks(6), budgets=[30, 60])
    with pytest.warns(match="1 tasks were graded by an earlier version"):
        runs = set(outcomes(sm.load(out)))
    assert not server.requests and runs > set(outcomes(sm.load(FORMAT_1)))


def test_the_rules_still_make_the_same_of_the_recorded_calls():
    """If this fails after a change to a strategy or grader, raise RULES_VERSION and record the new figures."""
    regraded = sm.load(FORMAT_1_STUDY).regrade("numeric", categories="math")
    assert regraded.store.rows("select count(*), sum(correct::int), sum(diverged::int) from runs") == [(1284, 687, 0)]


def test_copies_that_a_sync_tool_leaves_change_nothing(tmp_path):
    with ScriptedServer(varied) as server:
        before = run(server, tmp_path, **GRID)
    for path in [*tmp_path.glob("*/*.parquet"), *tmp_path.glob("sweeps/*.json")]:
        shutil.copy(path, path.with_stem(f"{path.stem} (1)"))
    after = sm.load(tmp_path)
    assert outcomes(after) == outcomes(before) and after.spending().equals(before.spending())
    assert after.sql("from draws order by all").equals(before.sql("from draws order by all"))


@pytest.mark.parametrize("table", ["runs", "draws"])
@pytest.mark.parametrize("fate", ["damaged", "missing"])
def test_lost_runs_and_draws_are_derived_again(tmp_path, table, fate):
    draws = "select task_id, position, answer, correct from draws where position < depth order by all"
    with ScriptedServer(varied) as server:
        before = run(server, tmp_path, **GRID)
        sent, lost = len(server.requests), min((tmp_path / table).glob("*.parquet"))
        lost.write_bytes(b"PAR1 oops") if fate == "damaged" else lost.unlink()
        with pytest.warns(match=f"{lost.name} is {fate}. What it held was derived again") as said:
            after = sm.load(tmp_path)
        assert len(said) == 1 and outcomes(after) == outcomes(before)
        assert set(after.store.rows(draws)) >= set(before.store.rows(draws))
        run(server, tmp_path, **GRID)
    assert len(server.requests) == sent and not sm.load(tmp_path).store.problems


@pytest.mark.parametrize("pattern", ["tasks/*.parquet", "sweeps/*.json"])
def test_lost_definitions_come_back_with_their_sweep(tmp_path, pattern):
    with ScriptedServer(varied) as server:
        before = outcomes(run(server, tmp_path, **GRID))
        sent, [lost] = len(server.requests), tmp_path.glob(pattern)
        lost.write_bytes(b"{")
        with pytest.warns(match=f"{lost.name} is damaged.*costs nothing"):
            sm.load(tmp_path)
        run(server, tmp_path, **GRID)
    assert len(server.requests) == sent and outcomes(sm.load(tmp_path)) == before


def test_damaged_calls_are_named_and_are_not_paid_for_again_unasked(tmp_path):
    with ScriptedServer(varied) as server:
        before = outcomes(run(server, tmp_path, **GRID))
        sent, lost = len(server.requests), min((tmp_path / "calls").glob("*.parquet"))
        lost.write_bytes(b"")
        with pytest.warns(match=f"{lost.name} is damaged. Restore it"):
            assert outcomes(sm.load(tmp_path)) == before
        with pytest.raises(sm.StoreError, match=f"{lost.name} is damaged"):
            run(server, tmp_path, ["debate"], tasks(4))
    assert len(server.requests) == sent and lost.exists()


def test_a_stopped_sweep_is_unfinished_though_the_folder_holds_other_tasks(tmp_path):
    with ScriptedServer(lambda r: HANG if "Question 11?" in r.prompt else words(10)) as server:
        run(server, tmp_path, ["cot"], tasks(10))
        background = sm.start(server.model(), "cot", tasks(13)[10:], out=tmp_path, check_cap=False)
        wait_until(
            lambda: (progress := read_progress(tmp_path)) and (progress.runs_done, progress.runs_total) == (2, 3)
        )
        background.stop()
        background.wait()
    assert "Unfinished sweep" in sm.load(tmp_path).audit().finding.tolist()


def test_many_sweeps_leave_few_files_and_earlier_results_stay_readable(tmp_path):
    with ScriptedServer(varied) as server:
        first = run(server, tmp_path, ["cot"], tasks(1))
        for count in range(2, 9):
            run(server, tmp_path, ["cot"], tasks(count))
    assert len(list(tmp_path.glob("calls/*"))) < 6 and len(first.calls) == 1
    assert len(sm.load(tmp_path).calls) == 8 and not sm.load(tmp_path).store.problems


def test_a_conversations_earlier_turns_are_stored_once(tmp_path):
    def stored_characters(turns):
        with ScriptedServer(lambda r: f'Thought: {r.seed} {"so " * 20}\nAction: calculator("{r.seed} + 1")') as server:
            results = run(server, tmp_path / str(turns), [{"name": "react", "max_turns": turns}], top_up=False)
        assert [list(each) for each in results.calls.messages] == [request.messages for request in server.requests]
        return results.store.rows("select sum(len(m.content)) from stored_calls, unnest(messages) t(m)")[0][0]

    assert stored_characters(50) < 6 * stored_characters(10)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory as Linux gives it")
@pytest.mark.parametrize("model", ["openai/scripted", "ollama/scripted"])
def test_memory_grows_neither_with_a_sweep_nor_with_its_folder(tmp_path, model):
    def peak_megabytes(strategy, count):
        program = (
            f"import re, samplemore_nb as sm; tasks = [sm.Task(str(n), f'Q{{n}}?', '4') for n in range({count})]\n"
            f"sm.sweep(sm.{server.model(model)!r}, {strategy!r}, tasks, out={str(tmp_path / str(count))!r}, "
            "concurrency=2, progress=False, check_cap=False)\n"
            r"print(re.search(r'VmHWM:\s*(\d+)', open('/proc/self/status').read())[1])"
        )
        return int(subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout) / 1024

    # The smaller study already fills the buffers. The larger has 480 MB more of replies, and peaks vary by 50.
    with ScriptedServer(lambda r: Reply("Answer: 4", f"{r.seed:010}" * 50_000)) as server:
        for strategy in ("fixed_8", "fixed_7"):  # the first draws the replies, and the second reads them back
            assert peak_megabytes(strategy, 160) - peak_megabytes(strategy, 40) < 200, strategy
    assert len(server.requests) == 8 * 200
