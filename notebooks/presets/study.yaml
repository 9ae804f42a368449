# The reasoning part of the recorded study in data/study. It is sized for two CPU cores, hence the brief prompts.
models:
  - {name: "local/HuggingFaceTB/SmolLM2-1.7B-Instruct:Q4_0", label: SmolLM2-1.7B, top_p: 0.95, top_k: 40, context: 1536}
strategies: [cot, self_refine, reflexion, best_of_n, majority_vote, adaptive, frugal]
tasks: {generate: math, count: 60, difficulty: 2, seed: 7}
budgets: [96, 192, 288]
prompts:
  solve: "{question}\n\nExplain in two short sentences. {instruction}"
  critique: "Check each calculation against the problem. Is your solution right or wrong? Say why in one sentence."
  revise: "Using your check, solve the problem again in two short sentences. {instruction}"
out: outputs/study
