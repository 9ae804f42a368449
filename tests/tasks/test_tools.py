import contextlib
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from samplemore_nb.errors import InputError
from samplemore_nb.tasks import CALCULATOR, Task, Tool, tools_for
from samplemore_nb.tasks.tools import MAX_OUTPUT


def tools(own=(), **metadata):
    return {tool.name: tool.run for tool in tools_for(Task("t", "?", "1", metadata=metadata, tools=own))}


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("0.1 + 0.2", "0.3"),
        ("2 + 3^2 * 2", "20"),
        (" $12 × 3 = ", "36"),
        ("1/3 * 3", "1"),
        ("2/3", "0.66666666667"),
        ("10**20 + 1/2", "100000000000000000000.5"),
        ("round(2.5) + round(-1.005, 2)", "1.99"),
        ("sqrt(144) + max(1, 17 % 5)", "14"),
        ("-2^2", "-4"),
    ],
)
def test_calculator(expression, result):
    assert CALCULATOR.run(expression) == result


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("9^9^9^9", "300 digits"),
        ("0.5^999999999", "300 digits"),
        ("round(1, 10^9)", "300 digits"),
        ("1e999", "300 digits"),
        ("10^200 * 10^200", "300 digits"),
        ("1+" * 5000 + "1", "1000 characters"),
        ("(" * 400 + "1" + ")" * 400, "write only"),
        ("1/0", "division by zero"),
        ("1,250 * 3", "no commas"),
        ("80 * 15% + 3", "percent"),
        ("(-8)^0.5", "negative"),
        ("len('abc')", "write only"),
        ("(1).real", "write only"),
        ("", "write only"),
    ],
    ids=lambda text: text[:20],
)
def test_calculator_refuses(expression, message):
    with pytest.raises(ValueError, match=message):
        CALCULATOR.run(expression)


@given(st.integers(-(10**30), 10**30), st.integers(-(10**30), 10**30), st.integers(1, 10**6))
def test_calculator_is_exact_to_ten_places(a, b, c):
    assert abs(Fraction(CALCULATOR.run(f"({a} * {b}) / {c}")) - Fraction(a * b, c)) < Fraction(1, 10**10)


@given(st.text("0123456789+-*/^%()., e", max_size=30))
def test_calculator_gives_a_number_or_a_message(expression):
    with contextlib.suppress(ValueError):
        assert set(CALCULATOR.run(expression)) <= set("-.0123456789")


def test_file_tools():
    run = tools(tool_kind="file", files={"/a/b.txt": "One\nTwo", "a/c/d.txt": "two", "big.txt": "x\n" * 9000})
    assert run["read_file"]("./a\\b.txt") == "One\nTwo"
    assert run["list_dir"]() == run["list_dir"](".") == "a/\nbig.txt"
    assert run["list_dir"]("a/") == "a/b.txt\na/c/"
    assert run["search"]("TWO") == "a/b.txt: Two\na/c/d.txt: two"
    assert run["search"]("x").endswith("[8990 more matches]")
    assert len(run["read_file"]("big.txt")) < MAX_OUTPUT + 50
    with pytest.raises(ValueError, match=r"a holds a/b\.txt, a/c/"):
        run["read_file"]("a/e.txt")


def test_file_tools_do_not_see_the_disk():
    with pytest.raises(ValueError, match="no file"):
        tools(tool_kind="file", files={})["read_file"](__file__)


def test_json_tools():
    run = tools(tool_kind="json", data={"users": [{"name": "Ann", "a.b": None, "age": 3}]})
    assert run["json_get"]("users[0].name") == run["json_get"]("$.users.0.name") == "Ann"
    assert run["json_get"]('users[-1]["a.b"]') == "null"
    assert run["json_keys"]("users.0") == "name, a.b, age"
    assert run["json_keys"]() == "users"
    for path, message in [("user", "keys there are users"), ("users.1", "1 items"), ("users.0.age.x", "single value")]:
        with pytest.raises(ValueError, match=message):
            run["json_get"](path)


def test_a_plain_function_becomes_a_tool():
    def repeat(word, times: int, loud: bool = False):
        """Say a word
        several times.

        Not for the model.
        """
        return (word.upper() if loud else word) * times

    tool = Tool.of(repeat)
    assert (tool.name, tool.description) == ("repeat", "Say a word several times.")
    assert tool.parameters == ("word", "times", "loud")
    assert tools([repeat])["repeat"]("a", times="3", loud="false") == "aaa"
    with pytest.raises(ValueError, match="times must be of type int"):
        tool.run("a", "three")
    with pytest.raises(InputError, match="plain `def`"):
        Tool.of(lambda x: x)


def test_a_task_without_tools_has_none():
    assert tools() == {}
