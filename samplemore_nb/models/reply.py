"""Turn what a server said into a Completion that a budget can trust."""

import re
from collections.abc import Sequence

from samplemore_nb.models.chat import Completion, Request, ToolCall

OPENS_THINKING = re.compile(r"^[ \t]*<think>", re.MULTILINE)
SURROGATE = re.compile("[\ud800-\udfff]")


def completion(
    request: Request,
    *,
    content: str,
    reasoning: str,
    tool_calls: Sequence[ToolCall],
    ended: bool | None,
    generated: int,
    prompt_tokens: int,
    seconds: float,
) -> Completion:
    """`ended` says that the model, not a limit, ended the reply; it is None where the server gave no reason."""
    usage_missing = generated <= 0
    if ended is None:  # with no count either, this is Ollama breaking off a model that repeats itself
        ended = not usage_missing and (request.cap is None or generated < request.cap)
    content, reasoning = clean(content), clean(reasoning)
    tool_calls = tuple(ToolCall(clean(call.name), clean(call.arguments)) for call in tool_calls)
    if usage_missing:
        written = " ".join([reasoning, content, *(call.name + call.arguments for call in tool_calls)])
        # A token holds at least a byte and about a word at most: more words than the cap show that it was ignored.
        generated = len(written.encode()) if request.cap is None else max(request.cap, len(written.split()))
    text, tagged = split_thinking(content)
    for stop in request.stop:  # for servers and models that are not sent `stop`
        text, found, _ = text.partition(stop)
        ended = ended or bool(found)
    thinking = "\n".join(filter(None, [reasoning, tagged]))
    return Completion(
        text, thinking, "stop" if ended else "length", generated, prompt_tokens, usage_missing, seconds, tool_calls
    )


def split_thinking(content: str) -> tuple[str, str]:
    """(visible, thinking). A chat template may have written the opening tag, and the cap may fall before the close."""
    if "think>" not in content:
        return content, ""
    thought, closed, rest = content.rpartition("</think>")
    visible, *unfinished = OPENS_THINKING.split(rest, maxsplit=1)
    if not closed and not unfinished:
        return content, ""
    return visible.strip(), re.sub("</?think>", "", "\n".join([thought, *unfinished])).strip()


def clean(text: str) -> str:
    """A reply cut inside a character can hold half a surrogate pair, which no UTF-8 file can store."""
    return text if text.isascii() else SURROGATE.sub("\ufffd", text)
