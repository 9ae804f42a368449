# The first stage of an example study: does self-critique beat a vote at the same budget?
models: [ollama/qwen2.5:7b-instruct-q4_K_M]
strategies: [self_refine, majority_vote]
tasks: builtin
categories: [math]
limit: 50
budgets: [512, 2048]
seeds: 3
out: outputs/phase0
