"""Stopping rules: after each round of samples, draw more or stop.

A rule's `gates` use only operators that mean the same on numbers and on NumPy arrays. `decide` gives them the tally of
one live run, and `analysis.replay` gives them the tallies of many thousands of runs at once.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from operator import mul
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple, Self

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, model_validator

from samplemore_nb.checks import CONFIG, checked, whole
from samplemore_nb.errors import InputError
from samplemore_nb.strategies.scoring import ScorerSpec
from samplemore_nb.strategies.traits import Traits

if TYPE_CHECKING:
    from samplemore_nb.strategies.weighting import Array, Standings

MAX_SPREAD = 0.8  # one runaway reply must not hold a clear vote open
ENDLESS = 4096  # the size of a vote that only its budget ends
Samples = Annotated[int, *whole(1, ENDLESS)]


class Tally(NamedTuple):
    """The state of a vote after `samples` draws. The other fields are numbers (live) or arrays (replay)."""

    samples: int  # with or without an answer
    top: Any  # votes for the leading candidate, weighted if the rule reads scores
    second: Any  # votes for the runner-up
    streak: Any  # how many of the latest samples give one answer
    tokens: Any  # the sum of the samples' lengths
    squares: Any  # the sum of their squares


class Decision(NamedTuple):
    draw: int  # how many more samples to draw side by side; 0 means stop
    reason: str
    gates: dict[str, bool]
    winner: int  # a candidate number, or -1 while no sample has an answer


class Rule(BaseModel):
    """Stops at the end of the first round in which every gate is open, or at `max_samples`. Build with `make_rule`."""

    model_config = CONFIG | ConfigDict(frozen=True)
    kind: ClassVar[str]
    stops_when: ClassVar[str]  # completes the sentence "It votes, and stops when ..."
    answers_with_latest: ClassVar[bool] = False  # when the gates open; otherwise the answer is the plurality

    max_samples: Samples = 40
    _calibration: Any = None

    @property
    def name(self) -> str:
        return self.kind

    @property
    def calibration(self) -> Any:
        """The report of `calibrate` if it chose this rule, or else None."""
        return self._calibration

    def with_calibration(self, report: object) -> Self:
        rule = self.model_copy()
        rule._calibration = report
        return rule

    def spec(self) -> dict[str, Any]:
        """The rule as a preset writes it."""
        label = {"label": self.calibration.spec["label"]} if self.calibration else {}
        return {"name": self.name, **label, **dict(self)}

    def __repr__(self) -> str:
        return str(self.calibration or self.spec())

    __str__ = __repr__

    @property
    def traits(self) -> Traits:
        summary = f"A vote that stops early, when {self.stops_when}."
        return Traits("stop", summary, _max_samples, reads_draws_only=True, stops_early=True, needs="samples")

    def gates(self, tally: Tally) -> dict[str, Any]:
        raise NotImplementedError

    def round_end(self, samples: int) -> int:
        """How many samples there will be after the next round, were there no cap."""
        return samples + 1

    def leaders(self, votes: Sequence[int], scores: Sequence[float | None]) -> tuple[int, float, float]:
        """The leading candidate, its votes, and the runner-up's."""
        counts = Counter(votes)
        counts.pop(-1, None)
        (winner, top), (_, second) = [*counts.most_common(2), (-1, 0), (-1, 0)][:2]
        return winner, top, second

    def decide(self, votes: Sequence[int], tokens: Sequence[int], scores: Sequence[float | None] = ()) -> Decision:
        """`votes[i]` is sample i's candidate, numbered in order of first appearance, or -1 for no answer."""
        winner, top, second = self.leaders(votes, scores)
        samples, streak = len(votes), 0
        while streak < samples and votes[-1 - streak] == votes[-1] != -1:
            streak += 1
        gates = self.gates(Tally(samples, top, second, streak, sum(tokens), sum(map(mul, tokens, tokens))))
        at_cap = samples >= self.max_samples
        if gates and all(gates.values()) and (at_cap or self.round_end(samples - 1) == samples):
            return Decision(0, "confident", gates, votes[-1] if self.answers_with_latest else winner)
        if at_cap:
            return Decision(0, "max_samples", gates, winner)
        return Decision(min(self.round_end(samples), self.max_samples) - samples, "continue", gates, winner)


class Fixed(Rule):
    """Draw `max_samples` in one round."""

    @property
    def name(self) -> str:
        return f"fixed_{self.max_samples}"

    @property
    def traits(self) -> Traits:
        if self.max_samples == 1:
            return Traits("single", "One step-by-step answer.", _max_samples, reads_draws_only=True, plain_vote=True)
        summary = f"{self.max_samples} answers, if the budget allows; the most common one wins."
        return Traits("vote", summary, _max_samples, reads_draws_only=True, plain_vote=True, needs="samples")

    def round_end(self, samples: int) -> int:
        return self.max_samples

    def gates(self, tally: Tally) -> dict[str, Any]:
        return {}


class Adaptive(Rule):
    """The triple gate: enough samples, enough votes for the leader, and a large enough share."""

    kind = "adaptive"
    stops_when = "enough answers agree"
    max_samples: Samples = 8
    step_size: Samples = 2
    min_samples: Samples = 4
    min_agreement_count: Samples = 3
    confidence_threshold: float = Field(default=0.7, ge=0, le=1)

    @model_validator(mode="after")
    def _gates_can_open(self) -> Self:
        for name in ("min_samples", "min_agreement_count"):
            if getattr(self, name) > self.max_samples:
                raise ValueError(f"{name}={getattr(self, name)} is above max_samples={self.max_samples}; lower it")
        return self

    def round_end(self, samples: int) -> int:
        return (samples // self.step_size + 1) * self.step_size

    def gates(self, tally: Tally) -> dict[str, Any]:
        return {
            "min_samples": tally.samples >= self.min_samples,
            "agreement": tally.top >= self.min_agreement_count,
            "confidence": tally.top / max(tally.samples, 1) >= self.confidence_threshold,
        }


class Beta(Rule):
    """Adaptive-Consistency (Aggarwal et al., 2023): the posterior probability that the leader beats the runner-up."""

    kind = "beta"
    stops_when = "the leading answer is very likely to stay ahead"
    threshold: float = Field(default=0.95, gt=0.5, lt=1)

    def gates(self, tally: Tally) -> dict[str, Any]:
        return {"posterior": tally.top >= _look_up(_votes_needed(self.threshold, self.max_samples), tally.second)}


class Window(Rule):
    """Early-Stopping Self-Consistency (Li et al., 2024): draw windows until one is unanimous, and take its answer."""

    kind = "window"
    stops_when = "a whole batch of answers is unanimous"
    answers_with_latest = True
    window: Samples = 5

    def round_end(self, samples: int) -> int:
        return (samples // self.window + 1) * self.window

    def gates(self, tally: Tally) -> dict[str, Any]:
        return {"unanimous": (tally.streak >= self.window) & (tally.samples % self.window == 0)}


class Sprt(Rule):
    """Wald's test that the leader, and not the runner-up, takes a share `p` of their votes, with error rate `alpha`."""

    kind = "sprt"
    stops_when = "one answer leads by a set number of votes"
    p: float = Field(default=0.75, gt=0.5, lt=1)
    alpha: float = Field(default=0.05, gt=0, lt=0.5)

    def gates(self, tally: Tally) -> dict[str, Any]:
        lead_needed = math.log((1 - self.alpha) / self.alpha) / math.log(self.p / (1 - self.p))
        return {"likelihood_ratio": tally.top - tally.second >= math.ceil(lead_needed - 1e-9)}


class Frugal(Rule):
    """Stop when lead + impatience·ln(samples) − caution·spread reaches `threshold`, or the lead cannot be overturned.

    A vote that has dragged on is expensive and rarely changes for the better, so the lead needed falls with the samples
    spent. Replies of uneven length mark a question on which more votes do help, so it rises with their spread.
    The spread is a ratio, so the rule is the same for replies of 100 tokens and of 10,000.
    """

    kind = "frugal"
    stops_when = "one answer has a lead that more answers would seldom overturn"
    threshold: float = Field(default=2.2, ge=0)
    impatience: float = Field(default=0.5, ge=0)
    caution: float = Field(default=2.0, ge=0)

    def round_end(self, samples: int) -> int:
        return max(2, samples + 1)  # one sample has no spread

    def gates(self, tally: Tally) -> dict[str, Any]:
        lead, left = tally.top - tally.second, self.max_samples - tally.samples
        needed = self.threshold - self.impatience * math.log(max(tally.samples, 1)) + self.caution * _spread(tally)
        return {"min_samples": tally.samples >= 2, "lead": (lead > 0) & (lead >= needed) | (lead > left) & (left > 0)}


class ScoredRule(Rule):
    """A rule that reads each sample's score. In replay, the pool's `score` column stands for `scorer`."""

    summary: ClassVar[str]
    scorer: ScorerSpec = "logprob_mean"

    @property
    def traits(self) -> Traits:
        if hasattr(self, "stops_when"):
            return super().traits
        return Traits("weighted", self.summary, _size_of_vote, reads_draws_only=True, needs="samples")

    @property
    def weighting(self) -> tuple[Any, ...] | None:
        """All that its standings depend on. None if each new sample changes the weights of those before it."""
        return ()

    def standings(self, votes: Array, scores: Array) -> Standings:
        raise NotImplementedError

    def leaders(self, votes: Sequence[int], scores: Sequence[float | None]) -> tuple[int, float, float]:
        import numpy as np

        if max(votes, default=-1) < 0:
            return -1, 0, 0
        top, second, leader = self.standings(np.array(votes)[:, None], np.array(scores, float)[:, None])
        return votes[leader[-1, 0]], float(top[-1, 0]), float(second[-1, 0])

    def round_end(self, samples: int) -> int:
        return self.max_samples

    def gates(self, tally: Tally) -> dict[str, Any]:
        return {}


class BestOfN(ScoredRule):
    kind = "best_of_n"
    summary = "Several answers; the one with the highest score wins."
    max_samples: Samples = Field(ENDLESS, validation_alias=AliasChoices("max_samples", "n"))

    def standings(self, votes: Array, scores: Array) -> Standings:
        from samplemore_nb.strategies.weighting import best_standings

        return best_standings(votes, scores)


class WeightedVote(ScoredRule):
    """Weights are exp(strength × z), or 1 + strength × z. z is its score, standardised as given or within the vote."""

    kind = "weighted_vote"
    summary = "Several answers vote, and one with a higher score counts for more."
    max_samples: Samples = Field(ENDLESS, validation_alias=AliasChoices("max_samples", "n"))
    strength: float = Field(default=1.0, ge=0, le=5)
    linear: bool = False
    score_mean: float | None = None
    score_sd: Annotated[float, Field(gt=0)] | None = None

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if (self.score_mean is None) != (self.score_sd is None):
            raise ValueError("give both score_mean and score_sd, or neither")
        return self

    @property
    def weighting(self) -> tuple[Any, ...] | None:
        return (self.strength, self.linear, self.score_mean, self.score_sd) if self.score_sd else None

    def standings(self, votes: Array, scores: Array) -> Standings:
        from samplemore_nb.strategies.weighting import weighted_standings

        return weighted_standings(votes, scores, self.strength, self.linear, self.score_mean, self.score_sd)


class Weighted(WeightedVote):
    """Stop when the weighted lead reaches `threshold` / √samples: a vote that drags on is seldom worth its cost.

    With `mean_tokens`, the length of a usual reply, a reply that is twice as long counts as two samples.
    """

    kind = "weighted"
    stops_when = "one answer has a clear lead, with higher scores counting for more"
    max_samples: Samples = 40
    threshold: float = Field(default=6.0, ge=0)
    mean_tokens: Annotated[float, Field(gt=0)] | None = None

    def round_end(self, samples: int) -> int:
        return samples + 1

    def gates(self, tally: Tally) -> dict[str, Any]:
        lead = tally.top - tally.second
        spent = tally.tokens / self.mean_tokens if self.mean_tokens else tally.samples
        return {"lead": (lead > 0) & (lead**2 * spent >= self.threshold**2)}


RULES: dict[str, type[Rule]] = {rule.kind: rule for rule in (Adaptive, Beta, Window, Sprt, Frugal)}
SCORED_RULES: dict[str, type[Rule]] = {rule.kind: rule for rule in (Weighted, WeightedVote, BestOfN)}
ALL_RULES = RULES | SCORED_RULES


def read_spec(spec: Any) -> tuple[Any, Any, dict[str, Any]]:
    """The name, label and parameters of a strategy or rule, however a user listed it."""
    params = spec.spec() if isinstance(spec, Rule) else dict(spec) if isinstance(spec, Mapping) else {"name": spec}
    return params.pop("name", None), params.pop("label", None), params


def labelled(name: str, params: Mapping[str, Any]) -> str:
    shown = (f"{key}={getattr(v, '__name__', type(v).__name__) if callable(v) else v}" for key, v in params.items())
    return f"{name}({', '.join(shown)})" if params else name


def make_rule(name: str, **params: Any) -> Rule:
    """The rule called `name` (`fixed_8`, or one of ALL_RULES), with checked parameters."""
    if fixed := re.fullmatch(r"fixed_(\d{1,9})", str(name)):
        rule: type[Rule] = Fixed
        if params.setdefault("max_samples", int(fixed[1])) != int(fixed[1]):
            raise InputError(f"{name} always draws {fixed[1]} samples; leave out max_samples.")
    elif str(name) in ALL_RULES:
        rule = ALL_RULES[name]
    else:
        raise InputError(f"Unknown stopping rule {name!r}. Choose from fixed_N (say, fixed_8), {', '.join(ALL_RULES)}.")
    return checked(rule, {key: value for key, value in params.items() if (key, value) != ("n", None)}, name)


def _max_samples(params: Mapping[str, Any]) -> int:
    return int(params["max_samples"])


def _size_of_vote(params: Mapping[str, Any]) -> int | None:
    return None if params["max_samples"] == ENDLESS else _max_samples(params)


@cache
def _votes_needed(threshold: float, max_samples: int) -> tuple[int, ...]:
    """For each count of the runner-up, the fewest votes that put the leader's Beta posterior at `threshold`."""
    needed, top = [], 0
    for second in range(max_samples // 2 + 1):
        # With a flat prior, the posterior is P(Binomial(top + second + 1, 1/2) > second).
        while top <= max_samples and _binomial_tail(top + second + 1, second) < threshold:
            top += 1
        needed.append(top)
    return tuple(needed)


def _binomial_tail(trials: int, successes: int) -> float:
    ways, at_most = 1, 0
    for k in range(successes + 1):
        at_most += ways
        ways = ways * (trials - k) // (k + 1)
    return 1 - at_most / (1 << trials)


def _spread(tally: Tally) -> Any:
    """The standard deviation of the samples' lengths over their mean, at most MAX_SPREAD."""
    variance = abs(tally.samples * tally.squares - tally.tokens**2) * (tally.samples / max(tally.samples - 1, 1))
    spread = variance**0.5 / (tally.tokens + (tally.tokens == 0))
    return spread - (spread > MAX_SPREAD) * (spread - MAX_SPREAD)


def _look_up(table: Sequence[int], index: Any) -> Any:
    if isinstance(index, int):
        return table[min(index, len(table) - 1)]
    import numpy as np

    return np.array(table, dtype=index.dtype).take(index, mode="clip")
