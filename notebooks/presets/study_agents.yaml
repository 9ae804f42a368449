# A few agent transcripts for the recorded study. The setup is that of study.yaml, so the two share one folder.
models:
  - {name: "local/HuggingFaceTB/SmolLM2-1.7B-Instruct:Q4_0", label: SmolLM2-1.7B, top_p: 0.95, top_k: 40, context: 1024, logprobs: true}
strategies:
  - {name: react, max_turns: 4}
  - {name: reflexion, max_turns: 4}
tasks:
  - {generate: file_tools, count: 2, difficulty: 1, seed: 31}
  - {generate: json_tools, count: 2, difficulty: 1, seed: 31}
  - {generate: calc_tools, count: 2, difficulty: 1, seed: 31}
max_call_tokens: 80
top_up: false
prompts:
  solve: "{question} Explain in one short sentence."
  critique: "Check your calculation. Is it right or wrong? Say why in one sentence."
  revise: "Now answer again, in one short sentence: {question}"
out: outputs/study
