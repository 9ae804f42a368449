"""usage: run_its.py N OUT. its-hub has no log of its own, so one JSONL row a question is written here."""

import asyncio
import json
import sys

from its_hub import LMOrchestrator, OpenAICompatibleLanguageModel, SelfConsistency
from job import CONCURRENCY, MAX_TOKENS, SAMPLES, TEMPERATURE, URL, extract, questions

n, out = int(sys.argv[1]), sys.argv[2]


async def main():
    algorithm = SelfConsistency(extract, orchestrator=LMOrchestrator(max_concurrency=CONCURRENCY))

    async def solve(row):
        result = await algorithm.ainfer(lm, row["question"], budget=SAMPLES, return_response_only=False)
        log.write(json.dumps({**row, "responses": result.responses, "tokens": result.usage.completion_tokens}) + "\n")
        return extract(result.the_one["content"]) == row["answer"]

    with open(f"{out}/log.jsonl", "w") as log:
        async with OpenAICompatibleLanguageModel(
            URL, "mock", "mock", max_completion_tokens=MAX_TOKENS, temperature=TEMPERATURE
        ) as lm:
            print("accuracy", sum(await asyncio.gather(*map(solve, questions(n)))) / n)


asyncio.run(main())
