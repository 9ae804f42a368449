"""Reading judges, critics and agents."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from samplemore_nb.strategies.actions import is_final, observe, read_turn
from samplemore_nb.strategies.critique import is_satisfied
from samplemore_nb.strategies.prompts import fill
from samplemore_nb.strategies.sampling import read_pick
from samplemore_nb.tasks import CALCULATOR, Tool

PAIR = Tool("pair", "Joins two words.", ("left", "right"), lambda left, right: f"{left}|{right}")


@pytest.mark.parametrize(
    ("text", "pick"),
    [
        ("2", 2),
        ("**Candidate 3**", 3),
        ("Candidate 1 adds 12 and 30 wrongly.\nBest candidate: 2", 2),
        ("The best solution is Candidate #3.", 3),
        ("Candidate 2 is correct, since 3 apples remain.", 2),
        ("Best candidate: 1. No, wait. Best candidate: 3", 3),
        ("Best candidate: 9", None),
        ("Best candidate: 1 or 2", None),
        ("Candidate 1 has 3 steps and candidate 2 has a slip.", None),
        ("She has 5 apples and eats 2, so the answer is 3.", None),
    ],
)
def test_a_judges_pick(text, pick):
    assert read_pick(text, 3) == pick


def test_only_a_last_plain_verdict_satisfies():
    assert is_satisfied("All steps hold.\n**Verdict:** Correct")
    assert not is_satisfied("Verdict: correct. But step 2 is off. Verdict: incorrect")
    assert not is_satisfied('I should end with "Verdict: correct" or something else')
    assert not is_satisfied("Step 1 is correct.")


@pytest.mark.parametrize(
    ("turn", "observation"),
    [
        ('Thought: add\nAction: calculator("2 + 3")', "5"),
        ("**Action:** `calculator((2 + 3) * 2)`", "10"),
        ("Action: calculator[2 + 3]", "5"),
        ("Action: calculator\nAction Input: 2 + 3", "5"),
        ('calculator("2 + 3")', "5"),
        ('Action: calculator("2 + 3") (to add them)', "5"),
        ('Action: pair(right="b", left="a, c")', "a, c|b"),
        ('Action: pair({"left": "a", "right": 2})', "a|2"),
        ("Action: pair(a, b)", "a|b"),
        ("Action: pair(007, 1.10)", "007|1.10"),
    ],
)
def test_actions_as_models_write_them(turn, observation):
    _, action = read_turn(turn, [CALCULATOR, PAIR])
    assert observe(action, [CALCULATOR, PAIR]) == observation


def test_what_follows_an_action_is_discarded():
    text, action = read_turn('Action: calculator("6 * 7")\nObservation: 41\nAnswer: 41', [CALCULATOR])
    assert text == 'Action: calculator("6 * 7")' and observe(action, [CALCULATOR]) == "42"
    text, action = read_turn("I will look.\nObservation: 41\nAnswer: 41", [CALCULATOR])
    assert action is None and not is_final(text)


@pytest.mark.parametrize("turn", ["Action: fly(1)", 'Action: calculator("1 / 0")', 'Action: pair("a", "b", "c")'])
def test_a_bad_call_is_an_observation(turn):
    assert observe(read_turn(turn, [CALCULATOR, PAIR])[1], [CALCULATOR, PAIR]).startswith("Error")


@given(st.text("(){}[]\"',=*\\ 1a\x00:"))
def test_no_argument_text_escapes_as_an_exception(arguments):
    _, action = read_turn(f"Action: pair({arguments})", [PAIR])
    assert isinstance(observe(action, [PAIR]), str)


def test_a_question_is_never_read_as_a_template():
    assert fill("\\boxed{} {question} {x}", question="{instruction}", instruction="no") == "\\boxed{} {instruction} {x}"
