# The second stage of an example study: the reasoning strategies on maths, logic and code.
models: [ollama/qwen2.5:7b-instruct-q4_K_M]
strategies: [cot, plan_and_solve, self_refine, reflexion, debate, best_of_n, majority_vote]
tasks: builtin
categories: [math, logic, code]
budgets: [256, 512, 1024, 2048]
seeds: 3
out: outputs/phase1
