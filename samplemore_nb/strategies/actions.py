"""Read one agent turn: a tool call, a final answer, or neither. Then run the tool."""

import ast
import json
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from samplemore_nb.tasks import Tool

MAX_ARGUMENT_CHARS = 10_000
MAX_OBSERVATION_CHARS = 20_000

_OBSERVATION = re.compile(r"^[^\w\n]{0,6}observation(?: \d+)?\W{0,3}:", re.IGNORECASE | re.MULTILINE)
_ACTION = re.compile(
    r"\baction(?: \d+)?\**:[\s*`]{0,12}(?:python\n)?(\w+)[*`]{0,3}"
    r"(?:[ \t]?[(\[](\"[^\n]*?\"(?=\))|.*)[)\]]|\s{1,4}\**action input\**:\**(.*))",
    re.IGNORECASE,
)
_FINAL = re.compile(r"\banswer\**(?: is\b|\s?:)|\\boxed|<answer>|^#### |```", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Action:
    tool: str
    arguments: str


def read_turn(text: str, tools: Sequence[Tool]) -> tuple[str, Action | None]:
    """The turn up to the end of its first action, and that action. What follows one is the model's invention."""
    text = _OBSERVATION.split(text, maxsplit=1)[0]
    names = "|".join(re.escape(tool.name) for tool in tools)
    unlabelled = None if is_final(text) else re.search(rf"^[^\w\n]{{0,6}}({names})\((.*)\)", text, re.MULTILINE)
    found = _ACTION.search(text) or unlabelled
    if not found:
        return text.rstrip(), None
    arguments = next(group for group in found.groups()[1:] if group is not None)
    if found[1].lower() in ("finish", "answer", "final_answer"):  # the ReAct paper's way to end
        return text[: found.start()] + "Answer: " + arguments.strip(" \"'"), None
    return text[: found.end()], Action(found[1], arguments.strip())


def is_final(text: str) -> bool:
    """Whether a turn states an answer. A number that merely appears in a thought is not one."""
    return bool(_FINAL.search(text))


def observe(action: Action, tools: Sequence[Tool]) -> str:
    """What the tool returns. Its errors are observations too, since an agent can recover from them."""
    tool = next((tool for tool in tools if tool.name.lower() == action.tool.lower()), None)
    if tool is None:
        return f"Error: there is no tool {action.tool}. The tools are {', '.join(map(signature, tools))}."
    try:
        return str(tool.run(*_arguments(action.arguments[:MAX_ARGUMENT_CHARS], tool)))[:MAX_OBSERVATION_CHARS]
    except Exception as error:
        return f"Error: {error}"[:MAX_OBSERVATION_CHARS]


def signature(tool: Tool) -> str:
    return f"{tool.name}({', '.join(tool.parameters)})"


def schema(tool: Tool) -> Mapping[str, Any]:
    properties = {name: {"type": "string"} for name in tool.parameters}
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"name": tool.name, "description": tool.description, "parameters": parameters}


def _arguments(text: str, tool: Tool) -> list[str]:
    """Arguments as a JSON object, as in a Python call, or as bare text."""
    try:
        if text.startswith("{"):
            values, named = [], json.loads(text)
        else:
            with warnings.catch_warnings(action="ignore"):
                call: Any = ast.parse(f"tool({text})", mode="eval").body
            values = [ast.literal_eval(value) for value in call.args]
            named = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
    except (ValueError, SyntaxError, AttributeError):
        bare = text.split(",", max(len(tool.parameters) - 1, 0))
        values, named = [part.strip(" \"'`") for part in bare], {}
    values += [named.pop(name) for name in tool.parameters if name in named] + list(named.values())
    if len(values) > len(tool.parameters):
        raise ValueError(f"too many arguments; call it as {signature(tool)}")
    return [str(value) for value in values]
