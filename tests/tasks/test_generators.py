import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from samplemore_nb import bundled
from samplemore_nb.errors import InputError
from samplemore_nb.tasks import generate_tasks, load_tasks
from samplemore_nb.tasks.__main__ import suite_file
from samplemore_nb.tasks.generators import CATEGORIES


@pytest.mark.parametrize("category", CATEGORIES)
def test_the_suite_files_are_current(category):
    stored = (bundled.TASKS / f"{category}.json").read_text(encoding="utf-8")
    is_current = stored == suite_file(category)
    assert is_current, "run: python -m samplemore_nb.tasks"


def test_the_suite_covers_every_template_at_every_level():
    tasks = load_tasks("builtin")
    assert len(tasks) >= 300
    assert {(task.category, task.metadata["difficulty"], task.metadata["template"]) for task in tasks} == {
        (category, level, name) for category, levels in CATEGORIES.items() for level in levels for name in levels[level]
    }


@settings(max_examples=25)
@given(st.sampled_from(list(CATEGORIES)), st.integers(1, 8), st.sets(st.integers(1, 4), min_size=1), st.integers())
def test_a_larger_count_extends_a_smaller_one(category, count, levels, seed):
    more = generate_tasks(category, count + 3, difficulty=list(levels), seed=seed)
    assert more[:count] == generate_tasks(category, count, difficulty=list(levels), seed=seed)
    assert {task.metadata["difficulty"] for task in more} == levels


def test_an_id_means_one_task_whatever_levels_are_mixed():
    assert generate_tasks("math", 20, difficulty=[1, 2])[1::2] == generate_tasks("math", 10, difficulty=2)


def test_seeds_give_other_tasks():
    assert not {t.prompt for t in generate_tasks("math", 40, difficulty=3)} & {
        t.prompt for t in generate_tasks("math", 40, difficulty=3, seed=1)
    }


def test_no_prompt_repeats_even_when_a_template_runs_out():
    tasks = generate_tasks("logic", 2000, difficulty=1)
    assert sum(task.metadata["template"] == "turns" for task in tasks) < 300
    assert len({task.prompt for task in tasks}) == 2000


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"generate": "maths", "count": 5}, "Choose from math"),
        ({"generate": "math"}, "needs 'count'"),
        ({"generate": "math", "count": 5, "level": 2}, "difficulty"),
        ({"generate": "math", "count": 0}, "count=0 must"),
        ({"generate": "math", "count": 10**9}, "count=1000000000 must"),
        ({"generate": "math", "count": 5, "difficulty": 6}, "1 to 5"),
        ({"generate": "math", "count": 5, "difficulty": "easy"}, "1 to 5"),
        ({"generate": "math", "count": 5, "seed": True}, "seed=True must"),
        ({"generate": "math", "count": 5, "seed": "x"}, "seed='x' must"),
    ],
)
def test_a_bad_spec_is_refused(spec, message):
    with pytest.raises(InputError, match=message):
        load_tasks(spec)
