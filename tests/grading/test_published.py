"""Real model outputs against their publishers' grades, and public reference solutions against their tests."""

import runpy
from pathlib import Path

import pytest

from samplemore_nb.grading import grade

BENCHMARK = runpy.run_path(str(Path(__file__).resolve().parents[2] / "benchmarks" / "grading.py"))


@pytest.fixture(scope="module")
def outputs(shared):
    return BENCHMARK["output_sets"](shared / "data" / "outputs")


@pytest.mark.parametrize("name", ["gsm8k_openai", "qwen25_3b/gsm8k"])
def test_grades_agree_with_the_publishers(outputs, name):
    grader, replies, _ = outputs[name]
    agreed = sum(grade(reply.text, reply.gold, grader).correct == reply.published for reply in replies)
    assert agreed / len(replies) >= 0.995


@pytest.mark.parametrize(
    "name", ["gsm8k_zeroeval", "bbh/boolean_expressions", "bbh/logical_deduction_five_objects", "bbh/web_of_lies"]
)
def test_published_accuracies_are_reproduced(outputs, name):
    grader, replies, published = outputs[name]
    correct = sum(grade(reply.text, reply.gold, grader).correct for reply in replies)
    assert 100 * correct / len(replies) == pytest.approx(published, abs=0.3)


def test_a_spread_of_reference_solutions_passes(shared):
    """`benchmarks/grading.py --references` runs them all."""
    references = list(BENCHMARK["references"](shared / "data" / "benchmarks"))[::23]
    assert len(references) > 30
    assert [name for name, text, tests, params in references if not grade(text, tests, "code", **params).correct] == []
