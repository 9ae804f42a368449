import pytest
from scripted_server import ScriptedServer

from samplemore_nb.models.address import HOMES


@pytest.fixture(autouse=True)
def clean_slate(monkeypatch, tmp_path):
    """Short back-off, and none of the developer's own keys, servers or `.env`."""
    monkeypatch.setattr("samplemore_nb.models.client.BACKOFF_SECONDS", 0.001)
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").touch()
    for _, *variables in HOMES.values():
        for variable in variables:
            monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def server():
    with ScriptedServer() as server:
        yield server


@pytest.fixture
def other():
    with ScriptedServer() as server:
        yield server


@pytest.fixture(params=["openai/scripted", "ollama/scripted"])
def name(request):
    return request.param
