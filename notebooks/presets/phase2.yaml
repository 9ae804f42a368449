# The third stage of an example study: the agents on the tasks with tools.
models: [ollama/qwen2.5:7b-instruct-q4_K_M]
strategies: [react, plan_then_act, reflexion, majority_of_n_agent]
tasks: builtin
categories: [file_tools, json_tools, calc_tools]
budgets: [512, 1024]
seeds: 2
out: outputs/phase2
