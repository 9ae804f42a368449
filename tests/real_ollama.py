"""A real Ollama on loopback, holding the smallest SmolLM2. Use it with `from real_ollama import real_ollama`."""

import os
import shutil
import socket
import subprocess

import ollama
import pytest
import tenacity

from samplemore_nb.models import Model
from samplemore_nb.models.weights import find_weights

# One thread: beside other busy processes, several spend their time waiting for each other.
SMALLEST = Model("local/HuggingFaceTB/SmolLM2-135M-Instruct", threads=1)
SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"  # the model's own default
CHATML = "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"


@pytest.fixture(scope="session")
def real_ollama(tmp_path_factory):
    """The Model that it serves."""
    program = shutil.which("ollama")
    if not program:
        pytest.skip("needs the ollama program on PATH")
    home = tmp_path_factory.mktemp("ollama")
    with socket.create_server(("127.0.0.1", 0)) as free:
        host = f"http://127.0.0.1:{free.getsockname()[1]}"
    settings = {"OLLAMA_HOST": host, "OLLAMA_MODELS": str(home), "OLLAMA_NO_CLOUD": "1", "OLLAMA_NUM_PARALLEL": "2"}
    environment = os.environ | settings | {"HOME": str(home), "USERPROFILE": str(home)}
    with (
        (home / "server.log").open("wb") as log,
        subprocess.Popen([program, "serve"], env=environment, stdout=log, stderr=log) as server,
        ollama.Client(host, trust_env=False) as client,
    ):
        try:
            tenacity.Retrying(stop=tenacity.stop_after_delay(60), wait=tenacity.wait_fixed(0.1))(client.list)
            blob = client.create_blob(find_weights(SMALLEST).path)
            client.create(
                "smollm2", files={"model.gguf": blob}, template=CHATML, system=SYSTEM, parameters={"num_thread": 1}
            )
            yield Model("ollama/smollm2", base_url=host)
        finally:
            server.terminate()
