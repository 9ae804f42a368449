"""What a call cost in dollars, and the most that it could cost."""

from dataclasses import replace

from samplemore_nb.models.chat import Completion, Request
from samplemore_nb.models.model import Model
from samplemore_nb.models.price_list import listed_dollars

TEMPLATE_TOKENS = 64  # what a chat template may add to each message


def most_prompt_tokens(request: Request) -> int:
    """No tokenizer makes more tokens than there are bytes."""
    return sum(len(str(part).encode()) + TEMPLATE_TOKENS for part in [*request.messages, *request.tools])


def worst_case(model: Model, request: Request) -> Completion:
    """Stands for a reply that has not come, or never came: it is empty, and uses the whole cap."""
    return with_cost(model, request, Completion("", "", "length", request.cap or 0, 0, usage_missing=True))


def with_cost(model: Model, request: Request, reply: Completion) -> Completion:
    """The user's prices win, then the cost that the server billed, then the listed prices."""
    if reply.usage_missing and not reply.prompt_tokens:  # kept with the call, so that later prices can use it too
        reply = replace(reply, prompt_tokens=most_prompt_tokens(request))
    users_prices = model.input_price is not None and model.output_price is not None
    if reply.dollars is not None and not users_prices:
        return reply
    if not (prices := model.prices):
        return reply
    prompt = reply.prompt_tokens or most_prompt_tokens(request)
    cached = min(reply.cached_tokens, prompt)
    estimated = reply.usage_missing or not reply.prompt_tokens or not users_prices
    if (model.input_price, model.output_price, model.cached_input_price) == (None, None, None):
        written = min(reply.cache_write_tokens, prompt - cached)
        dollars = listed_dollars(model.name, prompt, reply.completion_tokens, cached, written)
    else:
        cached_price = model.cached_price if cached else prices[0]
        estimated = estimated or (model.cached_input_price is None and cached_price != prices[0])
        dollars = ((prompt - cached) * prices[0] + cached * cached_price + reply.completion_tokens * prices[1]) / 1e6
    return replace(reply, dollars=dollars, dollars_estimated=estimated)
