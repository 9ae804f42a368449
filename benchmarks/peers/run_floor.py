"""usage: run_floor.py {aiohttp|openai|openai-aiohttp|openai-post|openai-n8} N OUT. Logs one JSONL row a request."""

import asyncio
import json
import sys

from job import CONCURRENCY, MAX_TOKENS, SAMPLES, TEMPERATURE, URL, questions, vote

mode, n, out = sys.argv[1], int(sys.argv[2]), sys.argv[3]
per_request = SAMPLES if mode == "openai-n8" else 1


async def main():
    if mode == "aiohttp":
        import aiohttp

        client = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=CONCURRENCY))
    else:
        import openai

        http = openai.DefaultAioHttpClient() if mode == "openai-aiohttp" else None
        client = openai.AsyncOpenAI(base_url=URL, api_key="mock", http_client=http)

    async def call(body):
        if mode == "aiohttp":
            async with client.post(f"{URL}/chat/completions", json=body) as response:
                reply = await response.json()
        elif mode == "openai-post":  # the SDK's untyped route
            reply = await client.post("/chat/completions", body=body, cast_to=object)
        else:
            reply = await client.chat.completions.create(**body)
            return [c.message.content for c in reply.choices], reply.usage.completion_tokens
        return [c["message"]["content"] for c in reply["choices"]], reply["usage"]["completion_tokens"]

    gate = asyncio.Semaphore(CONCURRENCY)

    async def draw(row):
        async with gate:
            texts, tokens = await call(
                {
                    "model": "mock",
                    "messages": [{"role": "user", "content": row["question"]}],
                    "max_tokens": MAX_TOKENS,
                    "temperature": TEMPERATURE,
                    "n": per_request,
                }
            )
        log.write(json.dumps({"question": row["question"], "texts": texts, "tokens": tokens}) + "\n")
        log.flush()
        return texts

    async def solve(row):
        batches = await asyncio.gather(*(draw(row) for _ in range(SAMPLES // per_request)))
        return vote(text for batch in batches for text in batch) == row["answer"]

    with open(f"{out}/log.jsonl", "w") as log:
        async with client:
            print("accuracy", sum(await asyncio.gather(*map(solve, questions(n)))) / n)


asyncio.run(main())
