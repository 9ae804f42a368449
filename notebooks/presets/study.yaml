# The recorded study in data/study. Its questions, under `until`, were written before any call was made.
# The prompts are the demo's. They ask for one sentence, so that two CPU cores can finish in about two hours.
models:
  - {name: "local/HuggingFaceTB/SmolLM2-1.7B-Instruct:Q4_0", label: SmolLM2-1.7B, top_p: 0.95, top_k: 40, context: 1024, logprobs: true}
  - {name: local/HuggingFaceTB/SmolLM2-360M-Instruct, label: SmolLM2-360M, top_p: 0.95, top_k: 40, context: 1024, logprobs: true}
strategies:
  - cot
  - {name: self_refine, rounds: 2}
  - fixed_4
  - fixed_8
  - {name: frugal, max_samples: 8}
  - {name: weighted, max_samples: 8}
tasks: {generate: math, count: 250, difficulty: [1, 2], seed: 31}
max_call_tokens: 80
prompts:
  solve: "{question} Explain in one short sentence."
  critique: "Check your calculation. Is it right or wrong? Say why in one sentence."
  revise: "Now answer again, in one short sentence: {question}"
until:
  # 1. Does self-critique beat voting at the same spend?
  - [{model: SmolLM2-1.7B, strategy: self_refine}, {model: SmolLM2-1.7B, strategy: vote}]
  - [{model: SmolLM2-360M, strategy: self_refine}, {model: SmolLM2-360M, strategy: vote}]
  # 2. Does the small model with a vote beat the large one once, at equal FLOPs?
  - [{model: SmolLM2-360M, strategy: vote}, {model: SmolLM2-1.7B, strategy: cot}]
  # 3. What does stopping early save, without and with the model's confidence, and does it cost accuracy?
  - [{model: SmolLM2-1.7B, strategy: frugal}, {model: SmolLM2-1.7B, strategy: fixed_8}]
  - [{model: SmolLM2-1.7B, strategy: weighted}, {model: SmolLM2-1.7B, strategy: fixed_8}]
concurrency: 16
out: outputs/study
