"""Start the mock server, and measure a whole process."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import NamedTuple

import tenacity


class Usage(NamedTuple):
    cpu: float
    wall: float
    peak_mb: float
    output: str


class Mock(NamedTuple):
    folder: Path  # a scratch copy of peers/, with the job's questions
    port: int

    def ask(self, path, **body):
        data = json.dumps(body).encode() if path == "reset" else None
        with urllib.request.urlopen(f"http://127.0.0.1:{self.port}/{path}", data) as response:
            return json.load(response)

    def measure(self, *command):
        offline = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "MOCK_API_KEY": "mock"}
        environment = os.environ | offline | {"MOCK_PORT": str(self.port)}
        with tempfile.TemporaryFile("w+") as log:
            started = time.monotonic()
            child = subprocess.Popen(list(map(str, command)), cwd=self.folder, env=environment, stdout=log, stderr=log)
            _, status, usage = os.wait4(child.pid, 0)
            wall = time.monotonic() - started
            log.seek(0)
            output = log.read()
        if status:
            raise RuntimeError(f"{command} failed:\n{output[-2000:]}")
        megabyte = 2**20 if sys.platform == "darwin" else 2**10
        return Usage(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / megabyte, output)


@contextlib.contextmanager
def mock_server(latency_ms):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as scratch:
        mock = Mock(shutil.copytree(Path(__file__).with_name("peers"), Path(scratch, "peers")), port)
        subprocess.run([sys.executable, "job.py"], cwd=mock.folder, check=True)
        command = [sys.executable, "mock_server.py", f"--port={port}", f"--latency-ms={latency_ms}"]
        with subprocess.Popen(command, cwd=mock.folder, stdout=subprocess.DEVNULL) as server:
            try:
                tenacity.Retrying(stop=tenacity.stop_after_delay(30), wait=tenacity.wait_fixed(0.1))(mock.ask, "stats")
                yield mock
            finally:
                server.terminate()
