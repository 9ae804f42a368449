"""`python -m samplemore_nb.tasks` rebuilds the built-in suite from its generators."""

import json

from samplemore_nb import bundled
from samplemore_nb.tasks.generators import CATEGORIES, generate_tasks

SEED = 271828  # far from the seeds that users pick, so that their tasks are fresh
COUNTS = dict.fromkeys(CATEGORIES, 30) | {"math": 120, "logic": 75, "code": 50}


def suite_file(category: str) -> str:
    """A JSON list with one task to a line, so that a change shows as a small diff."""
    tasks = generate_tasks(category, COUNTS[category], seed=SEED)
    records = ({name: value for name, value in vars(task).items() if value} for task in tasks)
    return "[\n" + ",\n".join(map(json.dumps, records)) + "\n]\n"


if __name__ == "__main__":
    bundled.TASKS.mkdir(exist_ok=True)
    for category, count in COUNTS.items():
        path = bundled.TASKS / f"{category}.json"
        path.write_text(suite_file(category), encoding="utf-8", newline="\n")
        print(f"{path}: {count} tasks")
