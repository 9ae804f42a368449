"""The `code` grader: run the reply's program in the sandbox, then the hidden tests, which are the gold.

Two programs are one candidate in a vote if they return the same values on the examples in the prompt. One that
raises, hangs or returns nothing there agrees only with its own source, so that failures never form a bloc.
"""

import ast
import sys
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Annotated

from pydantic import Field

from samplemore_nb.checks import must_be
from samplemore_nb.errors import InputError
from samplemore_nb.grading import sandbox
from samplemore_nb.grading.grader import Grader
from samplemore_nb.grading.program import extract_program, is_body, parse


def code_grader(
    timeout: Annotated[float, Field(gt=0), must_be("a number of seconds above 0")] = 10,
    examples: Annotated[Sequence[str], must_be('a list of calls, like ["add(1, 2)"]')] = (),
    prelude: str = "",
    entry_point: Annotated[str, Field(pattern=r"^[^\W\d]\w*$"), must_be("a function's name")] | None = None,
) -> Grader:
    if not all(map(_is_expression, examples)):
        raise InputError(f'The code grader: examples={examples!r:.80} must be a list of calls, like ["add(1, 2)"].')
    if not parse(_closed(prelude)):
        raise InputError("The code grader: prelude must be Python source, which may end in a function's signature.")
    return Grader(
        "code",
        "End with the complete solution in one ```python code block.",
        partial(extract_program, entry_point),
        partial(_same, float(timeout), prelude, tuple(examples)),
        partial(_passes, float(timeout), prelude, entry_point),
        _validate,
        blocking=True,
    )


def _is_expression(source: str) -> bool:
    tree = parse(source)
    return tree is not None and len(tree.body) == 1 and isinstance(tree.body[0], ast.Expr)


def _validate(tests: str) -> None:
    tree = parse(tests)
    if not tree:
        raise InputError(f"The code grader needs Python tests as its gold, and {tests[:60]!r} does not parse.")
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    definitions = [
        node for node in tree.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
    ]
    idle = [
        node.name for node in definitions if node.name.lower().startswith(("test", "check")) and node.name not in used
    ]
    running = [part for node in tree.body if node not in definitions for part in ast.walk(node)]
    if "unittest.main(" in tests or idle or not any(isinstance(n, ast.Assert | ast.Raise | ast.Call) for n in running):
        raise InputError(
            f"The tests must run by themselves, and {idle[0] + ' is never called' if idle else 'these do not'}. "
            "Write top-level assert statements, or end with a call to each test function."
        )
    sandbox.require()
    for module in sorted(_imported(tree) - sys.stdlib_module_names - {"solution"}):
        if not _passes(60, "", None, "", f"import {module}"):  # or every answer would be scored wrong
            raise InputError(f"The tests import {module}, which the sandbox cannot. Install it, or paste its code in.")


def _imported(tree: ast.Module) -> set[str]:
    names = [alias.name for node in tree.body if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in tree.body if isinstance(node, ast.ImportFrom) and node.module]
    return {name.partition(".")[0] for name in names}


def _closed(prelude: str) -> str:
    return prelude.rstrip() + "\n    pass" if prelude.rstrip().endswith(":") else prelude


def _sources(prelude: str, program: str) -> list[str]:
    if is_body(program):
        return [f"{prelude.rstrip()}\n{textwrap.indent(program, '    ')}"]
    if program.startswith((" ", "\t")):  # a body, and then helpers
        return [f"{prelude.rstrip()}\n{program}"]
    return [_closed(prelude), program]


@lru_cache(maxsize=8192)
def _passes(timeout: float, prelude: str, entry_point: str | None, program: str, tests: str) -> bool:
    job = {"sources": _sources(prelude, program), "tests": tests, "entry_point": entry_point}
    return sandbox.run(job, timeout) == "passed"


def _same(timeout: float, prelude: str, examples: tuple[str, ...], program: str, other: str) -> bool:
    if program == other or _normalised(program) == _normalised(other):
        return True
    behaviour = _behaviour(timeout, prelude, examples, program) if examples else None
    return behaviour is not None and behaviour == _behaviour(timeout, prelude, examples, other)


@lru_cache(maxsize=8192)
def _behaviour(timeout: float, prelude: str, examples: tuple[str, ...], program: str) -> str | None:
    return sandbox.run({"sources": _sources(prelude, program), "examples": examples}, timeout)


@lru_cache(maxsize=8192)
def _normalised(program: str) -> str:
    """The program without its layout, comments and docstrings."""
    if tree := parse(program):
        for node in ast.walk(tree):
            if isinstance(node, ast.Module | ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node) is not None:
                del node.body[0]
        with suppress(RecursionError, ValueError):
            return ast.dump(tree)
    return program
