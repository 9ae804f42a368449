"""usage: run_lmeval.py N OUT. The Python API, skipping the index of bundled tasks that the CLI builds."""

import sys

from job import CONCURRENCY, URL
from lm_eval import simple_evaluate
from lm_eval.loggers import EvaluationTracker
from lm_eval.tasks import TaskManager

tracker = EvaluationTracker(output_path=sys.argv[2])
results = simple_evaluate(
    model="local-chat-completions",
    model_args=f"model=mock,base_url={URL}/chat/completions,num_concurrent={CONCURRENCY}",
    tasks=["vote8"],
    task_manager=TaskManager(include_path="lmeval_task", include_defaults=False),
    limit=int(sys.argv[1]),
    apply_chat_template=True,
    log_samples=True,
    evaluation_tracker=tracker,
)
samples = results.pop("samples")
tracker.save_results_aggregated(results=results, samples=samples)
tracker.save_results_samples(task_name="vote8", samples=samples["vote8"])
print("accuracy", results["results"]["vote8"]["exact_match,maj8"])
