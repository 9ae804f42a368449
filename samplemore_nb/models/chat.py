"""What goes to a model and what comes back, whichever server answers."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

Message = Mapping[str, Any]


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: str  # JSON text, as the model wrote it

    @classmethod
    def of(cls, function: Mapping[str, Any]) -> "ToolCall":
        """From a server's `function` object, whose arguments are text or already parsed."""
        arguments = function.get("arguments") or "{}"
        text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
        return cls(function["name"], text)


@dataclass(frozen=True)
class Request:
    """One chat call.

    A message has `role` and `content`. With native tools, an assistant message may add `tool_calls` (a list of
    `{"name", "arguments"}`), and one `{"role": "tool", "content"}` message follows for each, in order.
    """

    messages: Sequence[Message]
    cap: int | None  # most completion tokens, reasoning included; None sends no cap
    seed: int
    temperature: float
    stop: Sequence[str] = ()
    tools: Sequence[Mapping[str, Any]] = ()  # {"name", "description", "parameters": JSON schema}


@dataclass(frozen=True)
class Completion:
    text: str  # the visible reply, without thinking
    thinking: str
    finish: Literal["stop", "length", "context"]  # "context": the prompt overflowed, and nothing was generated
    completion_tokens: int  # the true count, reasoning included; the cap when usage is missing
    prompt_tokens: int
    usage_missing: bool = False
    seconds: float = 0.0
    tool_calls: Sequence[ToolCall] = ()
