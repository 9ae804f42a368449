"""Scores in sweeps: log-probabilities and a user's scorer, and the strategies that read them."""

import asyncio
import random
from functools import partial

import pytest
from engine_kit import outcomes, run, tasks, words
from scripted_server import Reply, ScriptedServer

import samplemore_nb as sm
from samplemore_nb.strategies.scoring import Scorer

VOTE, BEST = {"name": "weighted_vote", "n": 8}, {"name": "best_of_n", "n": 8}


def unsure(request, share=0.4):
    """The wrong answer is the commoner, and the right one the more confident."""
    chance = random.Random(request.seed)
    right, length = chance.random() < share, chance.randint(10, 30)
    return Reply(words(length, 4 if right else 5), logprobs=(chance.gauss(-0.4 if right else -1.2, 0.1),) * length)


@pytest.fixture
def server():
    with ScriptedServer(unsure) as scripted:
        yield scripted


@pytest.fixture
def verifier():
    def says_four(question, reply):
        seen.append((question.id, reply.text))
        return reply.answer == "4"

    seen = says_four.seen = []
    return says_four


def board(results):
    return results.leaderboard().set_index("strategy")


def test_strategies_ask_for_log_probabilities_and_share_their_draws(server, tmp_path):
    strategies = ["fixed_8", VOTE, {"name": "weighted", "max_samples": 8}, BEST | {"scorer": "logprob_tail"}]
    results = run(server, tmp_path, strategies, tasks(20))
    assert len(server.requests) == 20 * 8 and all(request.body["logprobs"] for request in server.requests)
    rows = board(results)
    assert set(rows["estimate"]) == {"averaged over orders"}
    assert rows["accuracy"]["best_of_n"] >= rows["accuracy"]["weighted_vote"] > rows["accuracy"]["fixed_8"] + 0.3
    replayed = sm.replay(results, ["weighted_vote", "weighted", "best_of_n"], orders=1000).set_index("rule")
    assert replayed["accuracy"].to_dict() == pytest.approx(rows["accuracy"].drop("fixed_8").to_dict(), abs=0.02)


def test_a_budget_ends_a_weighted_vote_in_the_estimate_as_it_does_live(server, tmp_path):
    strategies = ["fixed_12", "weighted_vote", "weighted", {"name": "best_of_n", "scorer": "logprob_mean"}]
    results = run(server, tmp_path, strategies, tasks(12), budgets=[50, 110, 400])
    rows = results.leaderboard().query("budget < 400")
    assert set(rows["estimate"]) == {"averaged over orders"} and (rows["budget_used"] <= 1).all()


def test_a_server_without_log_probabilities_is_refused_and_can_still_vote(server, tmp_path):
    server.script = "Answer: 4"
    with pytest.raises(sm.ServerUnusable, match="no log-probabilities"):
        run(server, tmp_path, [VOTE], max_call_tokens=50, check_cap=True)
    assert len(server.requests) == 1
    assert run(server, tmp_path, ["fixed_2"], max_call_tokens=50, check_cap=True).runs["correct"].all()


def test_draws_without_log_probabilities_are_never_mixed_with_new_ones(server, tmp_path, capsys):
    first = outcomes(run(server, tmp_path, ["fixed_8"], tasks(2)))
    results = run(server, tmp_path, ["fixed_8", VOTE], tasks(2), progress=True)
    assert "no log-probabilities, so new ones are drawn" in capsys.readouterr().out
    assert len(server.requests) == 32 and results.sql("from draws")["score"].notna().all()
    assert [row[1:] for row in outcomes(run(server, tmp_path, ["fixed_8"], tasks(2)))] == [row[1:] for row in first]
    run(server, tmp_path, ["fixed_8", VOTE], tasks(2))
    assert len(server.requests) == 32
    assert "openai/scripted (logprobs=True)" in set(sm.load(tmp_path).runs["model"])


def test_a_folder_with_log_probabilities_keeps_asking_for_them(server, tmp_path):
    run(server, tmp_path, [VOTE], tasks(1))
    run(server, tmp_path, ["fixed_8"], tasks(2))
    run(server, tmp_path, [VOTE], tasks(2))
    assert len(server.requests) == 16


def test_each_reply_is_scored_once_and_its_score_is_kept(server, tmp_path, verifier):
    strategies = [BEST | {"scorer": verifier}, {"name": "weighted", "max_samples": 8, "scorer": verifier}]
    run(server, tmp_path, ["fixed_8"], tasks(6))
    run(server, tmp_path, strategies, tasks(6), dry_run=True)
    assert not verifier.seen
    results = run(server, tmp_path, strategies, tasks(6), seeds=1)
    assert len(verifier.seen) == len(server.requests) == len(results.sql("from scores")) == 48
    assert not any("logprobs" in request.body for request in server.requests)
    rows = board(results)
    assert rows["accuracy"]["best_of_n"] == pytest.approx(results.pass_at_k()["pass_at_k"].iloc[-1])
    assert set(rows["estimate"]) == {"averaged over orders"} and (rows["scorer_seconds"] > 0).all()
    assert "scorer seconds" in results.summary()

    run(server, tmp_path, [{"name": "weighted_vote", "n": 5, "scorer": verifier}], tasks(6))
    regraded = sm.load(tmp_path).regrade("exact")
    assert len(verifier.seen) == 48 and not regraded.runs["diverged"].any()
    assert board(regraded)["accuracy"]["weighted"] == rows["accuracy"]["weighted"]


def test_draws_that_no_run_read_are_scored_too(server, tmp_path, verifier):
    server.script = partial(unsure, share=0.7)
    results = run(server, tmp_path, ["fixed_8", BEST | {"n": 2, "scorer": verifier}], tasks(10))
    assert board(results)["estimate"]["best_of_n"] == "averaged over orders"
    pool = sm.load_pool(results, scorer=verifier)
    assert (pool.scores == pool.right).all()
    rule = sm.calibrate(pool, tolerance=0.02, orders=50)
    assert rule.name == "weighted" and sm.solve("Well?", server.model(), rule).answer in ("4", "5")
    assert verifier.seen[-1][0] == "question"
    assert run(server, tmp_path, [rule]).runs["strategy"].item().startswith("calibrated weighted(strength=")
    with pytest.raises(sm.InputError, match="has not scored"):
        sm.load_pool(results, scorer=lambda question, reply: 1)
    with pytest.raises(sm.InputError, match="scores are those of says_four"):
        sm.replay(pool, {"name": "weighted", "scorer": "logprob_mean"})


def test_variants_are_named_by_their_scorers_and_look_alikes_are_refused(server, tmp_path, verifier):
    runs = run(server, tmp_path, [BEST, BEST | {"scorer": verifier}], tasks(3)).runs.set_index("strategy")
    assert set(runs.index) == {"best_of_n(n=8)", "best_of_n(n=8, scorer=says_four)"}
    alone = sm.solve("Well?", server.model(), BEST | {"scorer": verifier})
    assert alone.confidence == alone.rounds[-1].votes["4"] / 8

    def one_of(answers):
        return lambda question, reply: reply.answer in answers

    with pytest.raises(sm.InputError, match="Two scorers"):
        run(server, tmp_path, [BEST | {"scorer": one_of(["4"])}, VOTE | {"scorer": one_of(["5"])}])


def test_an_edited_scorer_is_run_again(server, tmp_path):
    def prefers(question, reply, answer):
        return reply.answer == answer

    for answer in "45":
        results = run(server, tmp_path, [BEST | {"scorer": partial(prefers, answer=answer)}])
        assert results.runs["answer"].tolist() == [answer]


def test_a_scorer_is_known_by_its_code_and_settings():
    class Reward:
        def __init__(self, path):
            self.path, self.cache = path, {}

        def __call__(self, question, reply):
            return len(self.path)

    def above(limit):
        return lambda question, reply: reply.tokens > limit

    def names():
        functions = [above(1), above(2), Reward("a"), Reward("b"), lambda q, r: r.tokens, lambda q, r: -r.tokens]
        return [Scorer(function).name for function in functions]

    assert names() == names() and len(set(names())) == 6


def test_a_scorer_may_be_async_and_serve_a_strategy_of_your_own(server):
    async def reward(question, reply):
        await asyncio.sleep(0)
        return -abs(int(reply.answer) - 4)

    async def first_good(question, model):
        async for reply in model.samples(20):
            if await model.score(reply, reward) == 0:
                return reply
        return None

    assert sm.solve("Well?", server.model(), first_good, budget=900).answer == "4"


def test_a_scorer_that_fails_is_reported(server, tmp_path):
    with pytest.raises(sm.InputError, match="returned 'good'"):
        run(server, tmp_path, [BEST | {"scorer": lambda question, reply: "good"}])
    results = run(server, tmp_path, [BEST | {"scorer": lambda question, reply: 1 / 0}])
    assert "ZeroDivisionError" in results.runs["error"].item()


@pytest.mark.parametrize(
    ("strategy", "message"),
    [
        ("weighted_vote", "Give a budget, or its `n`"),
        (VOTE | {"scorer": "logprobs"}, "logprob_mean"),
        (VOTE | {"scorer": lambda reply: 1}, r"function of \(question, reply\)"),
        (VOTE | {"scorer": "reward#0123abcd"}, "needs your function"),
        (VOTE | {"score_sd": 1}, "both score_mean and score_sd"),
    ],
)
def test_bad_settings_are_refused_before_any_call(server, tmp_path, strategy, message):
    with pytest.raises(sm.InputError, match=message):
        run(server, tmp_path, [strategy])
    assert not server.requests


def test_a_policy_keeps_its_scorer(server, tmp_path, verifier):
    results = run(server, tmp_path, [VOTE, BEST | {"scorer": verifier}], tasks(2))
    for source in (results, sm.load(tmp_path)):
        path = source.policy("openai/scripted", strategy="weighted_vote").save(tmp_path / "policy.yaml")
        assert sm.load_policy(path, base_url=server.url).solve("Well?").answer == "4"
        path = source.policy("openai/scripted", strategy="best_of_n").save(tmp_path / "policy.yaml")
        with pytest.raises(sm.InputError, match="scorer="):
            sm.load_policy(path, base_url=server.url)
        assert sm.load_policy(path, base_url=server.url, scorer=verifier).solve("Well?").answer == "4"
