"""How `solve` and `compare` look in a notebook. Colours are inherited, so both themes work."""

from collections.abc import Iterable, Sequence
from html import escape

from samplemore_nb.strategies.transcript import Round
from samplemore_nb.sweep.single import Comparison, Solution

_CELL = 'style="text-align:left;vertical-align:top"'
_MAX_ANSWER_CHARS = 80


def solution_html(solution: Solution) -> str:
    rounds = [
        [number, round.samples, f"{round.spent:,}", _short(round.answer), _votes(round), _gates(round), round.decision]
        for number, round in enumerate(solution.rounds, 1)
    ]
    transcript = "".join(
        f"<p><b>{escape(step.label)}</b>, {step.reply.tokens:,} tokens{', cut off' if step.reply.cut else ''}</p>"
        f'<pre style="white-space:pre-wrap">{escape(step.call.completion.text)}</pre>'
        for step in solution.steps
    )
    return _plain(
        _summary([solution])
        + _table(["round", "samples", "tokens", "answer", "votes", "gates", "decision"], rounds)
        + f"<details><summary>Transcript</summary>{transcript}</details>"
    )


def comparison_html(comparison: Comparison) -> str:
    charged = sum(solution.tokens for solution in comparison.solutions)
    bill = f"<p>Charged {charged:,} tokens; with shared draws the server wrote {comparison.paid_tokens:,}.</p>"
    return _plain(_summary(comparison.solutions) + bill)


def _summary(solutions: Sequence[Solution]) -> str:
    rows = [
        [
            solution.strategy,
            _short(solution.answer),
            {True: "✓ right", False: "✗ wrong", None: ""}[solution.correct],
            "" if solution.confidence is None else f"{solution.confidence:.0%}",
            solution.samples,
            f"{solution.tokens:,}",
            solution.stop_reason,
        ]
        for solution in solutions
    ]
    return _table(["strategy", "answer", "verdict", "confidence", "samples", "tokens", "stop reason"], rows)


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Without the columns that are empty throughout."""
    kept = [index for index in range(len(header)) if any(row[index] != "" for row in rows)]

    def line(tag: str, cells: Sequence[object]) -> str:
        return "<tr>" + "".join(f"<{tag} {_CELL}>{escape(str(cells[index]))}</{tag}>" for index in kept) + "</tr>"

    body = "".join(line("td", row) for row in rows)
    return f'<table style="margin-left:0"><thead>{line("th", header)}</thead><tbody>{body}</tbody></table>'


def _plain(html: str) -> str:
    """Keeps MathJax from reading a model's dollar signs as maths."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'


def _short(answer: str | None) -> str:
    if answer is None:
        return "no answer"
    return answer if len(answer) <= _MAX_ANSWER_CHARS else answer[:_MAX_ANSWER_CHARS] + "…"


def _votes(round: Round) -> str:
    ranked: Iterable[tuple[str, int]] = sorted(round.votes.items(), key=lambda vote: -vote[1])
    return ", ".join(f"{_short(answer)} ×{count}" for answer, count in ranked)


def _gates(round: Round) -> str:
    return "  ".join(f"{'✓' if is_open else '✗'} {name}" for name, is_open in round.gates.items())
