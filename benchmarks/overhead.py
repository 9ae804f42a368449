"""One job for every harness: 250 questions, a vote of 8, concurrency 64, a mock server at 50 ms. Whole processes.

Each peer gets an environment of its own in the user's cache folder, which takes a few minutes the first time.
"""

import re
import statistics
import subprocess
import sys
import tempfile

from harness import mock_server
from platformdirs import user_cache_path

QUESTIONS, REPEATS = 250, 3


def peer(*requirements):
    """The bin folder of an environment that holds `requirements`."""
    folder = user_cache_path("samplemore") / "peers" / re.sub(r"\W+", "-", requirements[0])
    if not (folder / "ready").exists():
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, folder], check=True)
        subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", folder, *requirements], check=True)
        (folder / "ready").touch()
    return folder / "bin"


def commands(port):
    """Each takes its output folder as a last argument."""
    lm_eval, inspect_ai = peer("lm-eval[api]==0.4.13"), peer("inspect-ai==0.3.299", "openai")
    model = f"model=mock,base_url=http://127.0.0.1:{port}/v1/chat/completions,num_concurrent=64"
    return {
        "samplemore": [sys.executable, "run_samplemore.py", QUESTIONS],
        "bare openai loop": [sys.executable, "run_floor.py", "openai-aiohttp", QUESTIONS],
        "its-hub": [peer("its-hub[lm]==1.2.0") / "python", "run_its.py", QUESTIONS],
        "lm-eval, Python API": [lm_eval / "python", "run_lmeval.py", QUESTIONS],
        "lm-eval, command line": [
            *(lm_eval / "lm_eval", "--model", "local-chat-completions", "--model_args", model, "--tasks", "vote8"),
            *("--include_path", "lmeval_task", "--apply_chat_template", "--log_samples", "--output_path"),
        ],
        "Inspect AI, tuned": [inspect_ai / "python", "run_inspect.py", "solver-tuned", QUESTIONS],
    }


def main():
    with mock_server(latency_ms=50) as mock:
        clients = commands(mock.port)
        measured = {name: [] for name in clients}
        for _ in range(REPEATS):  # in turns, so that a busy spell hits all alike
            for name, command in clients.items():
                mock.ask("reset")
                usage = mock.measure(*command, tempfile.mkdtemp(dir=mock.folder))
                assert mock.ask("stats")["generations"] in (2000, 2001), f"{name} did another job"
                assert re.search(r"accuracy 0\.8\b|\|\s*0\.8\s*\|", usage.output), f"{name} scored wrongly"
                measured[name].append(usage[:3])
    medians = {
        name: [statistics.median(column) for column in zip(*rows, strict=True)] for name, rows in measured.items()
    }
    print(f"{'median of ' + str(REPEATS):24}{'CPU s':>8}{'wall s':>8}{'peak MB':>9}{'CPU / ours':>12}")
    for name, (cpu, wall, peak) in medians.items():
        print(f"{name:24}{cpu:8.2f}{wall:8.2f}{peak:9.0f}{cpu / medians['samplemore'][0]:12.2f}")


if __name__ == "__main__":
    main()
