"""A sweep that stops when its question is settled, against a server whose models have known skill."""

import random
import re
import signal
import subprocess
import sys
from dataclasses import replace

import pytest
from distributed import Client, LocalCluster
from engine_kit import run, tasks, varied, wait_until, words
from scripted_server import HANG, ScriptedServer

import samplemore_nb as sm
from samplemore_nb.analysis.curve import voting_curve
from samplemore_nb.analysis.statistics import delta_of
from samplemore_nb.engine.progress import read_progress

SKILL = {"weak": 0.15, "even": 1}
PAIR = [("fixed_5", "cot")]
ACROSS = (
    {"model": "openai/scripted (temperature=1)", "strategy": "vote"},
    {"model": "openai/scripted (temperature=0.5)", "strategy": "cot"},
)
JUDGED = ["strategy", "baseline", "delta", "low", "high", "p", "tasks", "left_out", "verdict"]


def number(request):
    return int(re.search(r"Question (\d+)", request.prompt)[1])


def skilled(request):
    """Wrong answers scatter, so a vote gains much. A critic always finds fault, and its revision is a new guess."""
    if "Verdict:" in request.last:
        return "Verdict: incorrect"
    chance = random.Random(f"{request.seed} {request.body['model']} {request.prompt}")
    skill = random.Random(number(request)).uniform(0.35, 0.9) * SKILL.get(request.body["model"], 1)
    return words(10, 4 if chance.random() < skill else chance.randint(5, 99))


def sizes(folder):
    return [look["tasks"] for look in read_progress(folder).looks]


def findings(results):
    return set(results.audit().finding)


def test_a_clear_gap_stops_early_and_every_later_reading_allows_for_the_looks(tmp_path, capsys):
    grid = {"strategies": ["cot", "fixed_5"], "task_list": tasks(300), "until": "settled"}
    with ScriptedServer(skilled) as server:
        assert "may stop far sooner" in str(run(server, tmp_path, **grid, dry_run=True))
        results = run(server, tmp_path, **grid, progress=True)
        [row], seen = results.deltas().itertuples(), sizes(tmp_path)
        assert (row.verdict, row.tasks, row.left_out) == ("worse", seen[-1], 0) and seen[-1] < 70
        assert len(server.requests) == 5 * row.tasks
        said = capsys.readouterr().out
        assert "Look 1, after 20 tasks" in said and f"after {row.tasks} of 300 tasks, because every comparison" in said
        assert findings(results) == {"Early stopping"} and "tends to be too large" in " ".join(
            results.summary().split()
        )

        [scope] = results.scopes()
        once = delta_of(scope.scores.accuracy.iloc[:, 0] - scope.scores.accuracy.iloc[:, 1])
        assert row.high - row.low > 1.25 * (once.high - once.low) and row.p > 3 * once.p
        assert sm.load(tmp_path).deltas()[JUDGED].equals(results.deltas()[JUDGED])
        assert "has ended already" in str(run(server, tmp_path, **grid, dry_run=True))
        assert run(server, tmp_path, **grid).deltas()[JUDGED].equals(results.deltas()[JUDGED])
        assert len(server.requests) == 5 * row.tasks and sizes(tmp_path) == seen

        # A sweep without `until` has the same id, and its tasks are one more look.
        whole = run(server, tmp_path, ["cot", "fixed_5"], tasks(300), limit=90)
    for each in (whole, sm.load(tmp_path)):
        gap = each.versus("fixed_5", "cot")
        assert (gap.tasks, gap.look) == (90, len(seen)) and gap.look_share < 0.4


def test_a_dropped_strategy_is_not_paid_for_and_distorts_nothing(tmp_path):
    pairs = [("fixed_9", "cot"), ("self_refine", "cot")]
    with ScriptedServer(skilled) as server:
        results = run(server, tmp_path, ["cot", "fixed_9", "self_refine", "debate"], tasks(70), until=pairs)
    board, looks = results.leaderboard().set_index("strategy"), read_progress(tmp_path).looks
    closing = next(look for look in looks if look["questions"][0]["state"] == "better")
    assert board.tasks.to_dict() == {"cot": 70, "self_refine": 70, "fixed_9": closing["tasks"], "debate": 20}
    assert results.sql("select count(*) from draws where position > 0").iloc[0, 0] == 8 * closing["tasks"] < 8 * 70
    gap = sm.load(tmp_path).versus("fixed_9", "cot")
    assert (gap.verdict, gap.left_out) == ("better", 0)
    assert (gap.low, gap.high) == pytest.approx((closing["questions"][0]["low"], closing["questions"][0]["high"]))
    assert findings(results) == {"Early stopping"} and voting_curve(results.scopes()[0]).accuracy.shape[1] == 9
    assert read_progress(tmp_path).ending == "All 70 tasks were run, and 1 of 2 comparisons is open."
    [words] = results.deltas().query("strategy == 'self_refine' and baseline == 'cot'").words
    assert re.search(r"would settle it, for about [\d,]+ completion tokens; the source has no more tasks", words)


def test_a_recommendation_drops_the_weak_model_and_ends_when_it_is_settled(tmp_path):
    with ScriptedServer(skilled) as server:
        models = [server.model("openai/weak"), server.model("openai/even")]
        grid = {"models": models, "until": "recommended", "margin": 0.03}
        results = run(server, tmp_path, ["fixed_3", "fixed_5"], tasks(400), **grid)
    ran = results.leaderboard().groupby("model").tasks.max()
    assert ran["openai/weak"] < ran["openai/even"] < 400
    assert sum(request.body["model"] == "weak" for request in server.requests) == 5 * ran["openai/weak"]
    for advice in (results.recommend(), sm.load(tmp_path).recommend()):
        assert (advice.model, advice.strategy, advice.settled, advice.within) == ("openai/even", "fixed_5", True, 0.03)
    assert "tends to be too large" in results.report(tmp_path / "report.html").read_text("utf-8")
    assert not findings(results) & {"Uneven runs", "Unfinished sweep", "Missing draws"}


def test_a_larger_limit_more_strategies_and_more_seeds_go_on_from_the_looks_taken(tmp_path):
    grid = {"task_list": tasks(60), "until": [("self_refine", "cot")]}
    with ScriptedServer(skilled) as server:
        run(server, tmp_path, ["cot", "self_refine"], **grid, limit=22)
        run(server, tmp_path, ["cot", "self_refine"], **grid, limit=35)
        assert sizes(tmp_path) == [22, 27, 35]
        wider = run(server, tmp_path, ["cot", "self_refine", "fixed_5"], **grid | {"until": PAIR}, limit=35)
        assert sizes(tmp_path) == [22, 27, 35] and wider.versus("fixed_5", "cot").look == 2
        run(server, tmp_path, ["cot", "self_refine"], **grid, limit=35, seeds=2)
    assert sm.load(tmp_path).scopes()[0].scores.looks.sizes == (22, 27, 35, 70)


def test_groups_stay_whole_and_a_spending_limit_ends_on_a_look(tmp_path):
    grouped = [replace(task, group=f"passage {place // 7}") for place, task in enumerate(tasks(140))]
    grid = {"strategies": ["cot", "self_refine"], "task_list": grouped, "until": [("self_refine", "cot")]}
    with ScriptedServer(skilled) as server:
        results = run(server, tmp_path, **grid, max_call_tokens=12, max_tokens=2100)
        assert server.tokens <= 2100 and read_progress(tmp_path).stage == "Stopped at max_tokens"
        first = sizes(tmp_path)
        assert results.versus("self_refine", "cot").tasks == first[-1] and "Unfinished sweep" not in findings(results)
        run(server, tmp_path, **grid, max_call_tokens=12, max_tokens=3500)
    later = sizes(tmp_path)
    assert first[:2] == [21, 28] and later[: len(first)] == first != later and not any(size % 7 for size in later)


def test_after_a_kill_it_reaches_the_same_verdicts_and_a_half_done_wave_does_not_count(tmp_path):
    grid = {"strategies": ["cot", "fixed_5", "self_refine"], "until": "settled", "check_cap": False}
    begun, stalls = set(), [True]

    def stalling(request):
        begun.add(number(request))
        return HANG if stalls[0] and len(begun) > 32 else skilled(request)

    with ScriptedServer(stalling) as server:
        code = f"""import samplemore_nb as sm
tasks = [sm.Task(f"t{{n:03}}", f"Question {{n}}?", "4") for n in range(49)]
model = sm.Model("openai/scripted", base_url={server.url!r})
sm.sweep(model, tasks=tasks, out={str(tmp_path / "killed")!r}, concurrency=1, progress=False, **{grid!r})"""
        with subprocess.Popen([sys.executable, "-c", code]) as process:
            try:
                wait_until(lambda: len(begun) > 32 and read_progress(tmp_path / "killed").runs_done > 3 * 28)
            finally:
                process.send_signal(signal.SIGKILL)
        assert set(sm.load(tmp_path / "killed").deltas().tasks) == {27}
        stalls[0] = False
        resumed, whole = (run(server, tmp_path / name, task_list=tasks(49), **grid) for name in ("killed", "whole"))
    assert resumed.deltas()[JUDGED].equals(whole.deltas()[JUDGED])
    assert read_progress(tmp_path / "killed").looks == read_progress(tmp_path / "whole").looks


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"until": "done"}, 'must be "settled", "recommended", or a list of pairs'),
        ({"until": []}, "must be"),
        ({"until": "settled", "margin": 2}, "write 0.02 for two points"),
        ({"margin": 0.05}, "margin is for `until`"),
        ({"until": ("fixed_8", "cot")}, "until: No runs match.*fixed_5"),
        ({"until": [("cot", "cot")]}, "same configuration"),
        ({"until": [("vote", "vote")]}, "Only one side"),
        ({"until": PAIR, "budgets": [100, 200]}, "Add 'budget'"),
        ({"until": [ACROSS], "strategies": ["cot"], "temperature": [0.5, 1]}, 'Add a vote .* "fixed_8"'),
        ({"until": "settled", "strategies": ["cot"]}, "needs something to compare"),
        ({"until": "recommended", "strategies": ["debate"]}, "needs a choice"),
        ({"until": "settled", "task_list": tasks(3, gold=None)}, "no gold"),
    ],
)
def test_a_question_that_cannot_be_answered_is_refused_before_any_call(tmp_path, settings, message):
    with ScriptedServer(skilled) as server, pytest.raises(sm.InputError, match=message):
        run(server, tmp_path, **{"strategies": ["cot", "fixed_5"], **settings})
    assert not server.requests


def test_a_cluster_takes_the_same_looks_also_against_another_models_vote(tmp_path):
    pair = {"model": "openai/weak", "strategy": "vote"}, {"model": "openai/even", "strategy": "self_refine"}
    grid = {"strategies": ["fixed_9", "self_refine"], "task_list": tasks(27), "until": [pair], "max_call_tokens": 20}
    with (
        ScriptedServer(skilled) as server,
        LocalCluster(n_workers=2, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        models = [server.model(f"openai/{name}", input_price=1, output_price=2) for name in SKILL]
        spread = run(server, tmp_path / "cluster", **grid, models=models, cluster=client, max_cost=5)
        local = run(server, tmp_path / "local", **grid, models=models)
    looks = read_progress(tmp_path / "cluster").looks
    assert looks == read_progress(tmp_path / "local").looks and looks[-1]["questions"][0]["delta"] < -0.1
    assert spread.versus(*pair).low == local.versus(*pair).low == looks[-1]["questions"][0]["low"]


def test_where_the_tasks_are_used_up_not_resolved_says_whether_seeds_would_do(tmp_path):
    with ScriptedServer(skilled) as server:
        models = [server.model(f"openai/{name}", input_price=1, output_price=2) for name in ("even", "twin")]
        table = run(server, tmp_path, ["cot", "self_refine"], tasks(12), models=models, seeds=2).deltas()
    unresolved = table[table.verdict == "not resolved"]
    assert set(unresolved.comparison) == {"same spend", "same cap", "across setups"}
    advice = r"for about \$[\d.]+; the source has no more tasks, (?:and more seeds would not|but about \d+ seeds)"
    assert unresolved.words.str.contains(advice).all()


def test_tasks_that_a_sweep_never_reached_are_still_there_to_settle_with(tmp_path):
    with ScriptedServer(varied) as server:
        results = run(server, tmp_path, ["cot", "fixed_3"], tasks(5000), budgets=[200], max_tokens=1500)
    [words] = results.deltas()["words"]
    assert "more tasks would settle it" in words and "the source has" not in words


def test_the_pairs_that_a_sweep_asked_about_are_answered_wherever_results_are_shown(tmp_path):
    pairs = [("fixed_9", "cot"), ("self_refine", "cot"), ("self_refine", "vote")]
    with ScriptedServer(skilled) as server:
        run(server, tmp_path, ["cot", "fixed_9", "self_refine"], tasks(35), until=pairs)
        with pytest.raises(sm.InputError, match="list of pairs"):
            run(server, tmp_path / "plain", ["cot"]).questions()
    results, [*_, look] = sm.load(tmp_path), read_progress(tmp_path).looks
    table = results.questions()
    assert table.verdict.tolist() == ["better", "not resolved", "not resolved"]
    assert table.low.tolist() == pytest.approx([question["low"] for question in look["questions"]])
    for text in (results.summary(), results._repr_html_(), results.report(tmp_path / "r.html").read_text("utf-8")):
        assert "fixed_9 beats cot: +" in text and "self_refine against cot is not resolved" in text


def test_the_worst_case_leaves_out_a_voting_curve_that_no_question_needs(tmp_path):
    grid = {"strategies": ["cot", "self_refine"], "task_list": tasks(10), "max_call_tokens": 100, "dry_run": True}
    with ScriptedServer(skilled) as server:
        choice, curve = (
            run(server, tmp_path, **grid, until=until) for until in ("recommended", [("self_refine", "vote")])
        )
    assert choice.worst_case_tokens < curve.worst_case_tokens - 10 * 700


def test_looks_at_one_phase_do_not_widen_the_intervals_of_another(tmp_path):
    agents = {"strategies": ["react"], "task_list": sm.generate_tasks("calc_tools", 4), "top_up": False}
    with ScriptedServer(skilled) as server:
        before = run(server, tmp_path, ["cot", "fixed_5"], tasks(300), until="settled")
        server.script = varied
        alone = run(server, tmp_path, **agents)
    both = sm.load(tmp_path)
    assert both.leaderboard(phase="agent")[["low", "high"]].equals(alone.leaderboard()[["low", "high"]])
    assert both.audit(phase="reasoning").equals(before.audit())
    assert "Early stopping" not in both.audit(phase="agent").finding.tolist()


@pytest.mark.parametrize("earlier", [{"until": PAIR}, {"limit": 20}])
def test_two_studies_of_one_setup_on_other_tasks_are_judged_on_all_their_tasks(tmp_path, earlier):
    def script(request):
        """The vote loses on all of the first study's tasks, and wins on all of the second's."""
        is_first_draw = request.seed == first_seeds.setdefault(request.prompt, request.seed)
        return words(10, 4 if is_first_draw == (number(request) < 100) else 5)

    first_seeds = {}
    with ScriptedServer(script) as server:
        first = run(server, tmp_path, ["cot", "fixed_5"], tasks(100), concurrency=1, **earlier)
        second = run(server, tmp_path, ["cot", "fixed_5"], tasks(200)[100:], concurrency=1, until=PAIR)
    assert [study.versus("fixed_5", "cot").verdict for study in (first, second)] == ["worse", "better"]
    pooled = sm.load(tmp_path).versus("fixed_5", "cot")
    assert (pooled.verdict, pooled.tasks) == ("not resolved", 40)
