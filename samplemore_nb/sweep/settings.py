"""A sweep's arguments, checked."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from samplemore_nb.checks import CONFIG, Count, OneOrMore, must_be, whole

Tokens = Annotated[int, *whole(1, 10_000_000)]


class RunSettings(BaseModel):
    """What shapes a run, apart from its model, strategy, task and budget."""

    model_config = CONFIG | ConfigDict(frozen=True)
    allocation: Literal["natural", "sliced"]
    temperature: Annotated[float, Field(ge=0, le=2), must_be("one number from 0 to 2; give each its own `out`")]
    max_call_tokens: Tokens | None
    share: bool
    prompts: Annotated[dict[str, str], BeforeValidator(lambda prompts: prompts or {})]
    budgets: Annotated[list[Tokens | None], *OneOrMore]

    @model_validator(mode="after")
    def _slices_need_a_budget(self) -> Self:
        if self.allocation == "sliced" and None in self.budgets:
            raise ValueError('allocation="sliced" splits a budget, so it needs one')
        return self

    @property
    def shares_whole_draws(self) -> bool:
        return self.share and self.allocation == "natural"

    def cap_for(self, budget: int | None) -> int | None:
        return min(filter(None, (budget, self.max_call_tokens)), default=None)

    @cached_property
    def largest_budget(self) -> int | None:
        return None if None in self.budgets else max(filter(None, self.budgets))

    @cached_property
    def cap(self) -> int | None:
        """What every shared request is sent with."""
        return self.cap_for(self.largest_budget)


class Settings(RunSettings):
    models: Annotated[list[Any], *OneOrMore]
    strategies: Annotated[list[Any], *OneOrMore]
    tasks: Any
    limit: Count | None
    categories: Annotated[list[str], *OneOrMore] | None
    seeds: Annotated[int, *whole(1, 10_000, ": how many replicates")]
    out: Path
    concurrency: Annotated[int, *whole(1, 4096)] | None
    top_up: bool | None
    max_cost: Annotated[float, Field(gt=0)] | None
    max_tokens: Count | None
    check_cap: bool

    @model_validator(mode="after")
    def _limits_need_a_cap(self) -> Self:
        if (self.max_cost or self.max_tokens) and self.cap is None:
            raise ValueError("max_cost and max_tokens cannot hold calls of any length; set budgets or max_call_tokens")
        if self.top_up and self.allocation == "sliced":
            raise ValueError('the voting curve is made of whole draws, so top_up needs allocation="natural"')
        return self

    @property
    def tops_up(self) -> bool:
        return self.shares_whole_draws if self.top_up is None else self.top_up
