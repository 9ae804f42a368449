# A real, small model on this machine: no key or server needed. It is sized to end in five minutes on two CPU cores.
models:
  - {name: local/HuggingFaceTB/SmolLM2-360M-Instruct, label: SmolLM2-360M, top_p: 0.95, top_k: 40}
strategies: [cot, self_refine, majority_vote, adaptive]
tasks: {generate: math, count: 44, difficulty: 1}
budgets: [128]
prompts:
  solve: "{question} Explain in one short sentence."
  critique: "Check your calculation. Is it right or wrong? Say why in one sentence."
  revise: "Now answer again, in one short sentence: {question}"
out: outputs/demo
