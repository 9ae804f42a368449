"""usage: run_inspect.py {epochs|epochs-tuned|solver-tuned|n8-tuned} N OUT

epochs: 8 epochs and a voting reducer. solver: 8 calls inside one sample. n8: num_choices=8.
tuned: no realtime buffer, no control server, log_buffer=500. Samples are always logged.
"""

import asyncio
import sys

from inspect_ai import Epochs, Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import get_model
from inspect_ai.scorer import Score, accuracy, score_reducer, scorer, stderr
from inspect_ai.solver import generate, solver
from job import CONCURRENCY, MAX_TOKENS, SAMPLES, TEMPERATURE, URL, questions, vote

mode, n, out = sys.argv[1], int(sys.argv[2]), sys.argv[3]


@scorer(metrics=[accuracy(), stderr()])
def voted():
    async def score(state, target):
        answer = vote(choice.message.text for choice in state.output.choices)
        return Score(value=int(answer == target.text), answer=answer)

    return score


@score_reducer
def plurality():  # the built-in mode and majority reducers vote on scores, not on answers
    def reduce(scores):
        answers = [s.answer for s in scores]
        return scores[answers.index(max(answers, key=answers.count))]

    return reduce


@solver
def fan_out():
    async def solve(state, generate):
        outputs = await asyncio.gather(*(get_model().generate(state.messages) for _ in range(SAMPLES)))
        state.output = outputs[0].model_copy(update={"choices": [o.choices[0] for o in outputs]})
        return state

    return solve


shape = {
    "epochs": {"solver": generate(), "epochs": Epochs(SAMPLES, plurality())},
    "solver": {"solver": fan_out()},
    "n8": {"solver": generate(num_choices=SAMPLES)},
}[mode.split("-")[0]]
tuning = (
    {"log_realtime": False, "ctl_server": False, "log_buffer": 500, "score_display": False} if "tuned" in mode else {}
)
task = Task(dataset=[Sample(input=r["question"], target=r["answer"]) for r in questions(n)], scorer=voted(), **shape)
[log] = eval(
    task,
    model="openai-api/mock/mock",
    model_base_url=URL,
    display="none",
    log_dir=out,
    max_connections=CONCURRENCY,
    max_tokens=MAX_TOKENS,
    temperature=TEMPERATURE,
    **tuning,
)
assert log.status == "success", log.error
print("accuracy", log.results.scores[0].metrics["accuracy"].value)
