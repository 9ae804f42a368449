"""A sweep's arguments, with their defaults and limits. `sweep`, `start` and presets all take them from here."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictStr, model_validator

from samplemore_nb.checks import CONFIG, Count, OneOrMore, must_be, whole

Tokens = Annotated[int, *whole(1, 10_000_000)]
Temperature = Annotated[float, Field(ge=0, le=2), must_be("a number from 0 to 2")]
Side = StrictStr | dict[str, Any]


def _as_pairs(given: Any) -> Any:
    is_one_pair = isinstance(given, list | tuple) and all(isinstance(side, str | dict) for side in given)
    return [given] if is_one_pair else given


Until = Annotated[
    Literal["settled", "recommended"]
    | Annotated[list[tuple[Side, Side]], BeforeValidator(_as_pairs), Field(min_length=1)],
    must_be('"settled", "recommended", or a list of pairs such as [("fixed_8", "cot")]'),
]


class Settings(BaseModel):
    model_config = CONFIG | ConfigDict(frozen=True, validate_default=True)

    models: Annotated[list[Any], *OneOrMore]
    strategies: Annotated[list[Any], *OneOrMore]
    tasks: Any
    columns: dict[str, Any] | None = None
    grader: Any = None
    limit: Count | None = None
    categories: Annotated[list[str], *OneOrMore] | None = None
    budgets: Annotated[list[Tokens | None], *OneOrMore] = None  # type: ignore[assignment]
    seeds: Annotated[int, *whole(1, 10_000, ": how many replicates")] = 1
    out: Path = Path("outputs/sweep")
    concurrency: Annotated[int, *whole(1, 4096)] | None = None
    allocation: Literal["natural", "sliced"] = "natural"
    temperature: Annotated[list[Temperature], *OneOrMore] = 0.7  # type: ignore[assignment]
    max_call_tokens: Tokens | None = None
    prompts: Annotated[dict[str, str], BeforeValidator(lambda given: given or {})] = None  # type: ignore[assignment]
    share: bool = True
    top_up: bool | None = None
    max_cost: Annotated[float, Field(gt=0)] | None = None
    max_tokens: Count | None = None
    until: Until | None = None
    margin: Annotated[float, Field(gt=0, lt=1), must_be("a fraction between 0 and 1: write 0.02 for two points")] = 0.02
    check_cap: bool = True
    cluster: Any = None

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.allocation == "sliced" and None in self.budgets:
            raise ValueError('allocation="sliced" splits a budget, so it needs one')
        if (self.max_cost or self.max_tokens) and not (self.largest_budget or self.max_call_tokens):
            raise ValueError("max_cost and max_tokens cannot hold calls of any length; set budgets or max_call_tokens")
        if self.top_up and self.allocation == "sliced":
            raise ValueError('the voting curve is made of whole draws, so top_up needs allocation="natural"')
        if self.until is None and self.margin != Settings.model_fields["margin"].default:
            raise ValueError("margin is for `until`. Without it, give the margin to results.deltas")
        return self

    @cached_property
    def largest_budget(self) -> int | None:
        return None if None in self.budgets else max(filter(None, self.budgets))

    @property
    def needs_voting_curve(self) -> bool:
        """Under `until`, the curve is drawn further only for a comparison with it, or where `top_up` asks for that."""
        if not isinstance(self.until, list):
            return bool(self.top_up) or self.until != "recommended"
        names = [side if isinstance(side, str) else side.get("strategy") for pair in self.until for side in pair]
        return bool(self.top_up) or "vote" in names

    @property
    def folder(self) -> Path:
        return self.out.expanduser().resolve()
