"""usage: run_samplemore.py N OUT. The store is on, and so are the cap check and the draws for the voting curve."""

import sys

from job import CONCURRENCY, MAX_TOKENS, SAMPLES, TEMPERATURE, URL, questions

import samplemore_nb as sm

n, out = int(sys.argv[1]), sys.argv[2]
results = sm.sweep(
    models=sm.Model("openai/mock", base_url=URL),
    strategies=f"fixed_{SAMPLES}",
    tasks=questions(n),
    max_call_tokens=MAX_TOKENS,
    temperature=TEMPERATURE,
    concurrency=CONCURRENCY,
    out=out,
    progress=False,
)
print("accuracy", results.store.rows("select avg(correct::int) from runs")[0][0])
