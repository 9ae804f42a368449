"""Make chat calls from a plain test function."""

import asyncio

from samplemore_nb.models import Request, connect


def request(prompt="What is 2 + 2?", *, cap=100, seed=1, temperature=0.7, **more):
    messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
    return Request(messages, cap, seed, temperature, **more)


def with_client(model, use, **options):
    async def run():
        async with connect(model, **options) as client:
            return await use(client)

    return asyncio.run(run())


def ask(model, *prompt, **settings):
    return with_client(model, lambda client: client.chat(request(*prompt, **settings)))


def revision_of(model):
    async def revision(client):
        return client.revision

    return with_client(model, revision)
