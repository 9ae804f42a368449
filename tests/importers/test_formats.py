"""Each format's reader, through `import_logs`."""

import gzip
import json
import shutil
import zipfile

import duckdb
import pandas as pd
import pytest
from logged import LOGS, accuracy, column, imported, said, table_rows, write_lines

import samplemore_nb as sm
from samplemore_nb.importers import inspect_ai, lines
from samplemore_nb.views import figures

INSPECT = LOGS / "inspect"
TASKS = [sm.Task(f"q{n}", f"What is {n} + 0?", str(n)) for n in range(3)]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def picks():
    return json.loads((INSPECT / "picks.json").read_text("utf-8"))


def test_inspect_epochs_are_draws(out):
    results = imported(INSPECT / "times.eval", out)
    right = column(
        results, "select sum(correct::int) from draws join tasks using (task_id) group by prompt order by prompt"
    )
    assert right == [4, 3, 3, 2, 2, 1]
    assert results.store.rows("select source, sum(completion_tokens) from draws group by all") == [("inspect", 188)]
    assert results.store.rows("select distinct model, temperature from setups") == [("openai-api/mock/steady", 0.7)]
    assert not results.calls["usage_missing"].any()
    assert set(results.leaderboard(by="even")["even"]) == {True, False}
    text = sm.transcript_text(results, results.runs["run_key"][0])
    assert "[system]\nBe brief." in text and "[user]\nSolve this: What is" in text and "step by step" not in text


def test_the_sources_grades_are_compared_with_ours(out):
    with pytest.warns(UserWarning, match=r"disagree with ours on 4 of 24 replies \(16.7%\)"):
        results = sm.import_logs(INSPECT / "times.eval", out, progress=False)
    listed = results.store.rows("select distinct answer, correct, source_correct, text from disagreements")
    assert listed == [("7", True, False, "Answer: 7\nI checked it 2 times.")]
    assert column(results.regrade("source"), "select sum(correct::int) from draws") == [11]


def test_a_model_graded_log_keeps_its_grades_and_is_not_charged_for_the_judge(out):
    results = imported(INSPECT / "judged.eval", out)
    assert results.store.rows("select sum(correct::int), max(completion_tokens) from draws") == [(15, 8)]
    assert any("24 of 24 replies keep the source's grades" in detail for detail in results.audit()["detail"])
    board = results.leaderboard().set_index("strategy")
    assert board.loc["fixed_1", "accuracy"] == pytest.approx(15 / 24)


def test_a_failed_sample_stays_an_error(out):
    results = imported(INSPECT / "flaky.eval", out)
    [error] = column(results, "select error from draws where status = 'error'")
    assert "scripted fault" in error
    failed = dict(results.store.rows("select strategy, count(*) filter (status = 'error') from runs group by all"))
    assert failed == {"fixed_1": 0, "fixed_4": 1, "adaptive": 1, "frugal": 1}


def test_one_inspect_run_in_every_container_is_one_import(out, tmp_path):
    log = picks()
    with zipfile.ZipFile(tmp_path / "old.eval", "w", zipfile.ZIP_DEFLATED) as archive:
        for sample in log.pop("samples"):
            archive.writestr(f"samples/{sample['id']}_epoch_1.json", json.dumps(sample))
        archive.writestr("header.json", json.dumps(log))
    assert accuracy(imported(tmp_path / "old.eval", out)) == {"fixed_1": 1}
    results = imported([INSPECT / "picks.eval", INSPECT / "picks.json"], out)
    assert len(results.calls) == 2
    assert results.store.rows("select distinct grader, gold from tasks") == [("choice", "A")]


def test_inspect_reasoning_turns_and_limits(out, tmp_path):
    log = picks()
    first, second = log["samples"]
    content = [{"type": "reasoning", "reasoning": "ANSWER: B?"}, {"type": "text", "text": "ANSWER: A"}]
    first["output"]["choices"][0]["message"]["content"] = content
    usage = {"input_tokens": 5, "input_tokens_cache_read": 20, "output_tokens": 30, "reasoning_tokens": 10}
    first["events"] = [{"event": "model", "output": {"usage": usage | {"total_tokens": total}}} for total in (55, 65)]
    second["output"]["choices"][0]["stop_reason"] = "max_tokens"
    (tmp_path / "log.json").write_text(json.dumps(log))
    results = imported(tmp_path / "log.json", out)
    whole = "select thinking, completion_tokens, prompt_tokens from calls where finish = 'stop'"
    assert results.store.rows(whole) == [("ANSWER: B?", 70, 50)]
    assert results.store.rows("select cut, correct from draws order by all") == [(False, True), (True, False)]


def test_estimated_prompt_tokens_are_named_though_the_replies_were_counted(out):
    table = pd.DataFrame({"question": ["What is 2 + 2?"], "gold": "4", "reply": "4", "completion_tokens": 3})
    results = sm.import_logs(table, out, model="m", progress=False)
    assert results.audit().detail.str.contains("no prompt tokens for 1 of 1 replies").any()


def test_lm_eval_repeats_are_read_once_whatever_the_filters(out):
    results = imported(LOGS / "lm_eval", out)
    assert results.store.rows("select count(*), sum(correct::int), min(model) from draws") == [(24, 15, "lab/steady")]
    assert results.calls["usage_missing"].all() and "estimated" in results.summary()
    assert "≈" in results._repr_html_() and "completion tokens, estimated" in results.to_latex()
    assert "estimated completion tokens per task" in str(figures.budget_curves(results.scopes()[0]))
    assert results.calls["messages"][0][0]["content"].startswith("Question: What is")
    assert column(results, "select count(source_correct) from calls") == [6]


def test_likelihood_logs_hold_no_replies(out):
    [log] = (LOGS / "lm_eval_choice").rglob("samples_*")
    for source in (log, LOGS / "lm_eval_choice"):
        with pytest.raises(sm.InputError, match="scored by likelihood"):
            imported(source, out)
    assert not out.exists()


def test_lm_eval_in_its_older_layout_and_with_a_metric_of_its_own(out, tmp_path):
    def rows(target, **metric):
        for n in range(2):
            request = {"arguments": [[f"Q: {n}?", {"until": []}]], "resps": [[f"So 1{n}.\n#### 1{n}"]]}
            yield {"doc_id": n, "doc": {"text": n}, "target": target.format(n), **request, **metric}

    worked = write_lines(tmp_path / "m" / "samples_a.jsonl", [*rows("Add up.\n#### 1{}", exact_match=1.0)] * 2)
    results = imported(worked, out)
    assert results.store.rows("select answer, correct from draws order by all") == [("10", True), ("11", True)]
    rules = write_lines(tmp_path / "m" / "samples_b.jsonl", rows("0", prompt_level_strict_acc=True))
    assert accuracy(imported(rules, tmp_path / "rules")) == {"fixed_1": 1}


def batch_line(name, texts, tokens=30, finish="stop"):
    choices = [{"index": i, "message": {"content": text}, "finish_reason": finish} for i, text in enumerate(texts)]
    body = {"id": f"chat-{name}", "model": "m", "choices": choices, "usage": {"completion_tokens": tokens}}
    return {"id": f"req-{name}", "custom_id": name, "response": {"status_code": 200, "body": body}, "error": None}


def test_batch_output_in_any_order_with_failures_and_several_choices(out, tmp_path):
    output = [batch_line("q1", [said(1), "x " * 50 + said(5)], 101), batch_line("q0", [said(0)] * 2)]
    errors = [
        {"id": "a", "custom_id": "q2", "response": None, "error": {"message": "expired"}},
        {"id": "b", "custom_id": "q2-1", "response": {"status_code": 500, "body": {"error": {"message": "down"}}}},
    ]
    files = [write_lines(tmp_path / "errors.jsonl", errors), write_lines(tmp_path / "output.jsonl", output)]
    with pytest.raises(sm.InputError, match="Pass tasks="):
        imported(files, out)
    results = imported(files, out, TASKS)
    assert results.store.rows("select task_id, correct, error from draws order by task_id, position") == [
        *[("q0", True, None)] * 2,
        *[("q1", True, None), ("q1", False, None), ("q2", None, "expired"), ("q2", None, "down")],
    ]
    short, long = column(results, "select completion_tokens from draws where task_id = 'q1' order by position")
    assert short + long == 101 and long > 3 * short
    assert column(results, "select distinct usage_missing from calls where error is null") == [True]


def test_batch_input_gives_prompts_and_the_responses_api_is_read(out, tmp_path):
    request = {"model": "m", "input": "Quickly: What is 1 + 0?", "temperature": 0.5}
    message = {"type": "message", "content": [{"type": "output_text", "text": said(1)}]}
    body = {"model": "m", "output": [{"type": "reasoning", "summary": []}, message], "usage": {"output_tokens": 77}}
    write_lines(tmp_path / "batch" / "in.jsonl", [{"custom_id": "x", "method": "POST", "body": request}])
    write_lines(tmp_path / "batch" / "out.jsonl", [{"custom_id": "x", "response": {"status_code": 200, "body": body}}])
    results = imported(tmp_path / "batch", out, TASKS)
    assert results.store.rows("select task_id, correct, completion_tokens from runs") == [("q1", True, 77)]
    assert results.store.rows("select temperature, messages[1].content from calls") == [(0.5, request["input"])]


def test_nemo_skills_has_a_file_for_each_draw(out, tmp_path):
    folder = tmp_path / "small" / "eval-results" / "sums"
    for name, answer in {"output-rs0": 7, "output-rs1": 7, "output-rs10": 8, "output": 7}.items():
        row = {"problem": "3 + 4?", "expected_answer": "7", "generation": rf"\boxed{{{answer}}}"}
        write_lines(folder / f"{name}.jsonl", [row | {"num_generated_tokens": 9, "symbolic_correct": answer == 7}])
    results = imported(tmp_path / "small", out)
    assert results.store.rows("select model, list(correct order by position) from draws group by all order by all") == [
        ("small (temperature=0)", [True]),
        ("small (temperature=default)", [True, True, False]),
    ]
    assert set(results.calls["completion_tokens"]) == {9}
    assert ["no prompt tokens" in caution for caution in results.store.cautions] == [True, True]


def write_parquet(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    duckdb.read_json(str(write_lines(path.with_name("rows.tmp"), rows))).write_parquet(str(path))
    return path


@pytest.mark.parametrize("layout", ["nested", "flat", "flat as text"])
def test_lighteval_details(layout, out, tmp_path):
    def row(n):
        query, texts, tokens = (
            f"Solve it.\n\nQuestion: What is {n} + 0?\nAnswer:",
            [said(n), said(9)],
            [[1, 2, 0, 0]] * 2,
        )
        if layout == "nested":
            response = {"input": [{"role": "user", "content": query}], "text": texts, "output_tokens": tokens}
            doc = {"query": query, "choices": [str(n)], "gold_index": 0}
            return {"doc": doc, "model_response": response, "metric": {"pass@k": 0.5}}
        cells = {"predictions": [texts], "gold": [str(n)], "cont_tokens": [tokens], "metrics": {"qem": 1}}
        return {"example": query, "full_prompt": query} | {
            k: v if layout == "flat" else str(v) for k, v in cells.items()
        }

    path = tmp_path / "details" / "lab" / "small" / "2026-01-01" / "details_lighteval|sums|0_2026-01-01.parquet"
    results = imported(write_parquet(path, map(row, range(3))), out)
    assert column(results, "select prompt from tasks order by all") == [task.prompt for task in TASKS]
    query = "select model, category, completion_tokens, sum(correct::int), count(*) from draws group by all"
    assert results.store.rows(query) == [("lab/small", "sums", 3, 3, 6)]


def test_lighteval_likelihoods_are_refused(out, tmp_path):
    row = {
        "doc": {"query": "Q", "choices": ["a", "b"], "gold_index": 0},
        "model_response": {"text": [], "logprobs": [-1]},
    }
    with pytest.raises(sm.InputError, match="scored by likelihood"):
        imported(write_parquet(tmp_path / "details_x.parquet", [row]), out)


@pytest.mark.parametrize("kind", ["jsonl", "jsonl.gz", "json", "csv", "xlsx", "parquet", "frame", "lists", "lists.csv"])
def test_every_kind_of_table_gives_the_same_draws(kind, out, tmp_path):
    rows = [row | {"score": i / 10} for i, row in enumerate(table_rows([[0, 5], [1, 1]]))]
    frame, source = pd.DataFrame(rows), tmp_path / f"replies.{kind}"
    lists = frame.groupby(["question", "gold"], as_index=False).agg(list)
    writers = {
        "jsonl": lambda: write_lines(source, rows),
        "jsonl.gz": lambda: source.write_bytes(gzip.compress(frame.to_json(orient="records", lines=True).encode())),
        "json": lambda: source.write_text(json.dumps({"results": rows}, indent=2)),
        "csv": lambda: frame.rename(columns=str.upper).to_csv(source, sep=";", index=False, encoding="utf-8-sig"),
        "xlsx": lambda: frame.to_excel(source, index=False),
        "parquet": lambda: write_parquet(source, rows),
        "lists.csv": lambda: lists.to_csv(source, index=False),
    }
    writers.get(kind, bool)()
    results = imported({"frame": frame, "lists": lists}.get(kind, source), out)
    found = results.store.rows("select score, answer, correct, completion_tokens from draws order by score")
    assert found == [(0, "0", True, 10), (0.1, "5", False, 10), (0.2, "1", True, 10), (0.3, "1", True, 10)]


def test_a_table_with_its_own_names_models_options_and_errors(out):
    row = {"stem": "Which is a metal?", "options": ["air", "tin"], "key": 1, "txt": said("B"), "error": ""}
    frame = pd.DataFrame([row | {"model": "a"}, row | {"model": "b", "txt": "", "error": "timeout"}])
    with pytest.raises(sm.InputError, match=r'columns=\{"reply": "'):
        imported(frame, out)
    results = imported(frame, out, columns={"prompt": "stem", "index_from_0": "key", "reply": "txt"})
    assert results.store.rows("select model, correct, error from runs order by all") == [
        ("a", True, None),
        ("b", None, "timeout"),
    ]


def test_a_table_with_ids_alone_or_with_grades_alone(out, tmp_path):
    by_id = pd.DataFrame({"task_id": ["q1", "q2"], "response": [said(1), said(3)]})
    assert accuracy(imported(by_id, out, TASKS)) == {"fixed_1": 0.5}
    pool = by_id.rename(columns={"response": "answer"}).assign(gold=[1, 3])
    assert accuracy(imported(pool, tmp_path / "pool")) == {"fixed_1": 1}
    essays = pd.DataFrame({"prompt": "Write a poem.", "response": ["Roses.", "", "Roses."], "correct": [1, 0, 0]})
    results = imported(essays, tmp_path / "essays")
    assert column(results, "select correct from draws order by position") == [True, False, False]


def test_a_null_reply_is_a_failure_and_an_empty_one_is_wrong(out, tmp_path):
    rows = [row | {"reply": reply} for row, reply in zip(table_rows([[0], [1]]), [None, ""], strict=True)]
    results = imported(write_lines(tmp_path / "t.jsonl", rows), out)
    assert results.store.rows("select status, correct from runs order by all") == [("error", None), ("ok", False)]


def test_a_reference_solution_is_not_taken_for_the_reply(out, tmp_path):
    rows = [{"question": "3 + 4?", "gt": "7", "answer": "Add them. #### 7", "code": [said(8)], "score": [False]}]
    (tmp_path / "t.json").write_text(json.dumps({"note": "", "outputs": rows}))
    with pytest.raises(sm.InputError, match='"reply": "code"'):
        imported(tmp_path / "t.json", out)
    results = imported(tmp_path / "t.json", out, columns={"reply": "code"})
    assert results.store.rows("select correct, score from draws") == [(False, None)]
    assert column(results, "select source_correct from calls") == [False]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"completion_tokens": "1.234"}, "row 2: a count of tokens must be a whole number"),
        ({"score": "high"}, "row 2: score must be a number"),
        ({"reply": ["a", "b"], "score": [1]}, "row 2: it has 2 replies, but 1 values for score"),
    ],
)
def test_a_bad_cell_is_named(change, message, out, tmp_path):
    first, second = table_rows([[0], [1]])
    with pytest.raises(sm.InputError, match=message):
        imported(write_lines(tmp_path / "t.jsonl", [first, second | change]), out)


def test_damaged_and_oversized_logs_are_refused(out, tmp_path, monkeypatch):
    def refused(path, message):
        with pytest.raises(sm.InputError, match=f"{path.name}.*{message}"):
            imported(path, out)

    (tmp_path / "half.eval").write_bytes((INSPECT / "times.eval").read_bytes()[:9000])
    refused(tmp_path / "half.eval", "not a readable zip")
    [samples] = (LOGS / "lm_eval").rglob("samples_*")
    for ending, message in (('{"doc_id": 7, "re', "not valid JSON"), ('{"doc_id": 7}', "it has no 'resps'")):
        torn = shutil.copy(samples, tmp_path / "torn.jsonl")
        torn.write_text(torn.read_text() + ending)
        refused(torn, f"line 13 .*{message}")
    monkeypatch.setattr(lines, "MAX_LINE_CHARACTERS", 100)
    refused(samples, "line 1 is longer than the limit")
    monkeypatch.setattr(inspect_ai, "MAX_ENTRY_BYTES", 1000)
    refused(INSPECT / "times.eval", "unpacks to more than the limit")
    assert not out.exists()


def test_a_spreadsheets_thousands_are_read_and_its_error_cells_are_no_golds(out, tmp_path):
    table = tmp_path / "replies.csv"
    rows = "question,gold,reply,completion_tokens\n1+1?,2,Answer: 2,1\u00a0200\n2+2?,{},Answer: 4,9\n"
    table.write_text(rows.format("#DIV/0!"), encoding="utf-8")
    with pytest.raises(sm.InputError, match="#DIV/0!"):
        imported(table, out, model="m")
    table.write_text(rows.format(4), encoding="utf-8")
    assert sorted(imported(table, out, model="m").calls["completion_tokens"]) == [9, 1200]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (",-,\nWhat is 2 + 2?,4,It is 4.", "row 2: it has neither a question nor an id"),
        ("What is 2 + 2?,4,It is 4.\n,6,It is 6.", "row 3: it has neither a question nor an id"),
        ("What is 2 + 2?,4,\nWhat is 3 + 3?,6,", "column of replies is empty"),
        ("What is 2 + 2?,4,It is 4.\nWhat is 3 + 3?,#DIV/0!,It is 6.", r"What is 3 \+ 3\?.*#DIV/0!"),
    ],
)
def test_a_table_that_would_score_rows_that_are_no_replies_is_refused(tmp_path, out, rows, message):
    (table := tmp_path / "replies.csv").write_text(f"question,gold,reply\n{rows}\n")
    with pytest.raises(sm.InputError, match=message):
        sm.import_logs(table, out, progress=False)


def test_counts_of_tokens_may_have_thousands_separators(out):
    counts = ["1234", "1,234", "1 234", "1'234"]
    table = pd.DataFrame({"question": "What is 2 + 2?", "gold": "4", "reply": "4", "completion_tokens": counts})
    assert imported(table, out, model="m").calls.completion_tokens.tolist() == [1234] * 4


def test_an_empty_column_of_replies_is_not_scored_when_its_file_is_in_a_folder(tmp_path, out):
    (logs := tmp_path / "logs").mkdir()
    (logs / "full.csv").write_text("question,gold,reply\nWhat is 2 + 2?,4,It is 4.\n")
    (logs / "empty.csv").write_text("question,gold,reply\nWhat is 2 + 2?,4,\n")
    with pytest.raises(sm.InputError, match=r"empty\.csv.*column of replies is empty"):
        imported(logs, out)
    assert not out.exists()
