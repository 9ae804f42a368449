"""The most that jobs can cost, whatever the model writes, on a server that honours caps and reports its usage."""

import math
from collections import defaultdict
from typing import NamedTuple

from samplemore_nb.engine.limits import Cost, total
from samplemore_nb.engine.plan import Job, Plan, Run
from samplemore_nb.engine.records import Setup
from samplemore_nb.engine.sender import UNUSED_DRAWS_PER_SLOT
from samplemore_nb.engine.topup import MAX_DEPTH, MAX_MARGIN, most_draws_in_a_round
from samplemore_nb.models.cost import TEMPLATE_TOKENS, worst_case
from samplemore_nb.models.prefill import prefill_request
from samplemore_nb.models.probe import probe_request
from samplemore_nb.strategies.actions import MAX_OBSERVATION_CHARS
from samplemore_nb.strategies.agents import MAX_TURNS
from samplemore_nb.strategies.ledger import MAX_CALLS


class Tokens(NamedTuple):
    completion: float = 0
    prompt: float = 0

    def cost(self, setup: Setup) -> Cost:
        prices = setup.model.prices or (0, 0)
        dollars = sum(
            price and count * price for count, price in zip((self.prompt, self.completion), prices, strict=True)
        )
        return Cost(self.completion, dollars / 1e6)


def most_charged(setup: Setup, run: Run) -> float:
    calls = run.strategy.most_calls or math.inf
    return min(run.budget or math.inf, calls * (setup.cap_for(run.budget) or math.inf))


def of_runs(job: Job) -> Cost:
    """Runs that follow one chain of calls pay for the longest, whose last reply may run on to the sweep's cap."""
    setup, cap = job.setup, job.setup.cap or math.inf
    chains: defaultdict[object, Tokens] = defaultdict(Tokens)
    for run in job.runs:
        traits, calls = run.strategy.traits, run.strategy.most_calls or math.inf
        alone = _alone(job, run)
        if not setup.shares_draws or traits.continues_replies:
            chains[id(run)] = alone
            continue
        # A vote may leave one draw unused, and a judge may be asked after a sample was cut off.
        beyond = 3 if traits.needs == "pick" else 2
        paid = Tokens(min(alone.completion + beyond * cap, calls * cap), alone.prompt)
        follows_one_chain = not (run.strategy.own or traits.needs == "pick")
        chain = "draws" if traits.reads_draws_only and not traits.uses_tools else run.strategy.label
        key = (run.seed, chain) if follows_one_chain else id(run)
        chains[key] = Tokens(*map(max, chains[key], paid))
    return Tokens(*map(sum, zip(*chains.values(), strict=True))).cost(setup)


def of_top_up(job: Job, plan: Plan) -> Cost:
    """For a task whose draws number none so far. A round begins only while they cost less than the margin allows."""
    setup, cap = job.setup, job.setup.cap or math.inf
    runs = [_alone(job, run) for run in plan.runs[job.task.phase] if not run.strategy.traits.plain_vote]
    if not (runs and plan.tops_up(setup) and plan.settings.needs_voting_curve):
        return Cost(0, 0)
    most = Tokens(*map(max, zip(*runs, strict=True)))
    turns = MAX_TURNS if job.task.phase == "agent" else 1
    draw = Tokens(
        min(setup.largest_budget or math.inf, turns * cap), turns * _most_prompt(job, turns, turns * cap * (turns > 1))
    )
    round_size, seeds = most_draws_in_a_round(setup), plan.settings.seeds
    dollars, output_price = most.cost(setup).dollars, (setup.model.prices or (0, 0))[1] / 1e6
    matched = max(most.completion, (dollars / output_price if output_price else math.inf) if dollars else 0)
    completion = min(MAX_MARGIN * matched + seeds * round_size * draw.completion, seeds * MAX_DEPTH * draw.completion)
    draws = min(MAX_MARGIN * most.completion + seeds * round_size, seeds * MAX_DEPTH)
    for_tokens = Tokens(MAX_MARGIN * most.completion + seeds * round_size * draw.completion, draws * draw.prompt)
    for_dollars = MAX_MARGIN * dollars + seeds * round_size * draw.cost(setup).dollars
    return Cost(completion, max(for_tokens.cost(setup).dollars, for_dollars))


def of_setup(job: Job, plan: Plan) -> Cost:
    """What a setup pays once, beside its jobs: the probes, and the draws that may be fetched ahead in vain."""
    setup = job.setup
    probe = Cost.of(worst_case(setup.model, probe_request(setup.model, setup.temperature)))
    draws = max(strategy.most_calls or math.inf for strategy in plan.strategies) - 1
    unused = min(UNUSED_DRAWS_PER_SLOT * plan.concurrency(setup), draws * len(plan.tasks) * plan.settings.seeds)
    in_vain = Tokens(unused * (setup.cap or math.inf), unused * _most_prompt(job, 1, 0)) if unused else Tokens()
    continues = any(strategy.own or strategy.traits.continues_replies for strategy in plan.strategies)
    prefill = Cost.of(worst_case(setup.model, prefill_request(setup.model, thinking=True)))
    probes = [probe.times(plan.settings.check_cap + continues), prefill.times(continues)]
    return total([*probes, (in_vain if setup.shares_draws else Tokens()).cost(setup)])


def _alone(job: Job, run: Run) -> Tokens:
    """A reply can be one token long, so a budget can pay for as many prompts as it has tokens."""
    traits, spend = run.strategy.traits, most_charged(job.setup, run)
    calls = min(run.strategy.most_calls or MAX_CALLS, spend + 1)
    if traits.needs == "pick":
        return Tokens(spend, calls * _most_prompt(job, 1, 0) + _most_prompt(job, calls, spend))
    if not (traits.revises or traits.uses_tools or traits.continues_replies):
        return Tokens(spend, calls * _most_prompt(job, 1, 0))
    turns = run.strategy.parameters.get("max_turns", 1) if job.task.phase == "agent" or not traits.revises else 1
    return Tokens(spend, calls * _most_prompt(job, turns, spend, observes=turns > 1))


def _most_prompt(job: Job, turns: float, replies: float, observes: bool = False) -> float:
    """No tokenizer makes more tokens than there are bytes. `replies` counts the tokens of those that it quotes."""
    question = job.task.question(job.setup.all_prompts)
    opening = [*(message["content"] for message in question.preamble), question.say("solve")]
    tokens = sum(len(text.encode("utf-8", "replace")) + TEMPLATE_TOKENS for text in opening)
    if not replies:
        return tokens
    wording = sum(len(text.encode("utf-8", "replace")) for text in job.setup.all_prompts.values())
    return (
        tokens
        + wording
        + replies
        + turns * (2 * TEMPLATE_TOKENS + MAX_OBSERVATION_CHARS * (observes or job.task.phase == "agent"))
    )
