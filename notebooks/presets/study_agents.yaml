# The agent part of the recorded study. Its model and prompts are those of study.yaml, so the two share one folder.
models:
  - {name: "local/HuggingFaceTB/SmolLM2-1.7B-Instruct:Q4_0", label: SmolLM2-1.7B, top_p: 0.95, top_k: 40, context: 1536}
strategies:
  - {name: react, max_turns: 4}
  - {name: plan_then_act, max_turns: 4}
  - {name: reflexion, max_turns: 4, label: reflexion_agent}
  - {name: majority_of_n_agent, max_turns: 4}
tasks:
  - {generate: file_tools, count: 2, difficulty: 1, seed: 7}
  - {generate: json_tools, count: 2, difficulty: 1, seed: 7}
  - {generate: calc_tools, count: 2, difficulty: 1, seed: 7}
budgets: [400]
top_up: false
prompts:
  solve: "{question}\n\nExplain in two short sentences. {instruction}"
  critique: "Check each calculation against the problem. Is your solution right or wrong? Say why in one sentence."
  revise: "Using your check, solve the problem again in two short sentences. {instruction}"
out: outputs/study
