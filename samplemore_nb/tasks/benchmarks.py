"""Public benchmarks by name. Each is pinned to a commit and a hash, and none is shipped with the package."""

import ast
import gzip
import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from samplemore_nb.tasks.downloads import fetch
from samplemore_nb.tasks.tables import cell_text
from samplemore_nb.tasks.task import Task


class Benchmark(NamedTuple):
    path: str  # under SAMPLEMORE_DATA or the cache
    url: str
    sha256: str
    parse: Callable[[str], Iterator[Task]]


def load_benchmark(name: str) -> list[Task]:
    path, url, sha256, parse = BENCHMARKS[name]
    data = fetch(path, url, sha256).read_bytes()
    return list(parse((gzip.decompress(data) if Path(path).suffix == ".gz" else data).decode("utf-8")))


def _lines(text: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in text.split("\n") if line]


def _gsm8k(text: str) -> Iterator[Task]:
    for number, row in enumerate(_lines(text)):
        gold = row["answer"].rpartition("####")[2].strip().replace(",", "")
        yield Task(f"gsm8k-{number}", row["question"], gold, "numeric", "math")


def _svamp(text: str) -> Iterator[Task]:
    for row in json.loads(text):
        yield Task(
            f"svamp-{row['ID']}", f"{row['Body']} {row['Question']}", cell_text(row["Answer"]), "numeric", "math"
        )


def _math500(text: str) -> Iterator[Task]:
    for row in _lines(text):
        metadata = {"subject": row["subject"], "difficulty": row["level"]}
        yield Task(f"math500-{row['unique_id']}", row["problem"], row["answer"], "math", "math", metadata=metadata)


def _calls(text: str, function: str) -> list[str]:
    """The calls of `function` written in `text` that need nothing else to run, for samples to vote on."""
    calls = []
    for match in re.finditer(rf"(?<!def )\b{function}\(", text):
        for bracket in re.finditer(r"\)", text[match.start() :]):
            try:
                call = ast.parse(text[match.start() :][: bracket.end()], mode="eval")
            except SyntaxError:
                continue
            if {node.id for node in ast.walk(call) if isinstance(node, ast.Name)} <= {function, "set", "dict"}:
                calls.append(ast.unparse(call))
            break
    return list(dict.fromkeys(calls))


def _humaneval(text: str) -> Iterator[Task]:
    for row in _lines(text):
        name, stub = row["entry_point"], row["prompt"]
        prompt = f"Complete this Python function.\n\n```python\n{stub.strip()}\n```"
        params = {"entry_point": name, "prelude": stub, "examples": _calls(stub, name)}
        yield Task(row["task_id"], prompt, f"{row['test'].strip()}\n\ncheck({name})", "code", "code", params)


def _mbpp(text: str) -> Iterator[Task]:
    """The test split. The prompt shows the first test, which names the function; the others stay hidden."""
    for row in json.loads(text):
        if 11 <= row["task_id"] <= 510:
            shown = row["test_list"][0]
            name = next(name for name in re.findall(r"def (\w+)", row["code"]) if re.search(rf"\b{name} ?\(", shown))
            params = {"entry_point": name, "prelude": "\n".join(row["test_imports"]), "examples": _calls(shown, name)}
            if row["task_id"] == 123:  # its reference solution is slow
                params["timeout"] = 60
            prompt = f"{row['prompt']}\nIt should pass this test:\n{shown}"
            yield Task(f"mbpp-{row['task_id']}", prompt, "\n".join(row["test_list"]), "code", "code", params)


def _bbh(name: str, text: str) -> Iterator[Task]:
    options = {"boolean_expressions": "\nAnswer True or False.", "web_of_lies": "\nAnswer Yes or No."}.get(name, "")
    for number, row in enumerate(json.loads(text)["examples"]):
        grader = "exact" if options else "choice"
        yield Task(f"bbh-{name}-{number}", row["input"] + options, row["target"], grader, "logic")


_GITHUB = "https://raw.githubusercontent.com"
_BBH = {
    "boolean_expressions": "ea6c754ec005e2d3f2d085d349a740f593b5764f32ea4638ffed4cfc0061b12a",
    "date_understanding": "0148d4ac5fca05b2f82373e5fef7208e15363b9c6079493034d77b3dab496bf5",
    "web_of_lies": "3e60323f8514a107fdb4edf35f8832a9171c5a09c0eaa47823559de905e8ab8b",
    "logical_deduction_three_objects": "e590fae72e3a6041fbd23bd8ff6b74baf44ca563f6ba40a041c55e7b867c1681",
    "logical_deduction_five_objects": "d2df31394b903b7f0e085d42a69572a092987856eac076799017d70ef266fa8f",
    "logical_deduction_seven_objects": "2896c7e3482eea318dd37bcc370d24ec3cc91e8374c1784287b5dbd38a529e33",
    "tracking_shuffled_objects_three_objects": "546cc7bf10c6a01a6a4c17ae28a4966485f21f29fd5d111f37858ec78e354f6b",
    "tracking_shuffled_objects_five_objects": "2063a46a4fb484236ed4310523606543a3e1dd4a4dc34eda65d407910ece25a5",
    "tracking_shuffled_objects_seven_objects": "b59fd05b850c37cf57cb514ae1e6975c00b1638ade2291722056b2af3c54084d",
}
BENCHMARKS = {
    "gsm8k": Benchmark(
        "gsm8k/test.jsonl",
        f"{_GITHUB}/openai/grade-school-math/3101c7d5072418e28b9008a6636bde82a006892c"
        "/grade_school_math/data/test.jsonl",
        "3730d312f6e3440559ace48831e51066acaca737f6eabec99bccb9e4b3c39d14",
        _gsm8k,
    ),
    "svamp": Benchmark(
        "svamp/SVAMP.json",
        f"{_GITHUB}/arkilpatel/SVAMP/689d7ccac74b9983a2ac7cc3b264f441b99e7c53/SVAMP.json",
        "5be77703a6d891ae476d7c082787ad361392aa02453b132516cdd5f4e7934e3e",
        _svamp,
    ),
    "humaneval": Benchmark(
        "humaneval/HumanEval.jsonl.gz",
        f"{_GITHUB}/openai/human-eval/6d43fb980f9fee3c892a914eda09951f772ad10d/data/HumanEval.jsonl.gz",
        "b796127e635a67f93fb35c04f4cb03cf06f38c8072ee7cee8833d7bee06979ef",
        _humaneval,
    ),
    "mbpp": Benchmark(
        "mbpp/sanitized-mbpp.json",
        f"{_GITHUB}/google-research/google-research/05fc35d78564378ecc4abde1bf853dbbc883224f/mbpp/sanitized-mbpp.json",
        "ca95deaa9a01ef0a6f439f88bcf0dd3db3563d22f22aad6cae04ebb9a8d8c8e9",
        _mbpp,
    ),
    "math500": Benchmark(
        "math500/test.jsonl",
        "https://media.githubusercontent.com/media/openai/prm800k/7ecc794703b2877f63226f2477a49b34f9b25163"
        "/prm800k/math_splits/test.jsonl",
        "35dc41080a3680858b27fa7e0533d2d547825316fc5dafe5d316f4ccc5a06132",
        _math500,
    ),
} | {
    f"bbh/{name}": Benchmark(
        f"bbh/{name}.json",
        f"{_GITHUB}/suzgunmirac/BIG-Bench-Hard/9ee07bd481feebf959a6b59d61ea57bdcf30964d/bbh/{name}.json",
        sha256,
        partial(_bbh, name),
    )
    for name, sha256 in _BBH.items()
}
