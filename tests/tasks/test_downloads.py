import functools
import hashlib
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pooch
import pytest

from samplemore_nb.errors import InputError
from samplemore_nb.tasks.downloads import fetch

SHA256 = hashlib.sha256(b"data").hexdigest()


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.delenv("SAMPLEMORE_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache")
    (tmp_path / "served.txt").write_bytes(b"data")
    with HTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        http.url = f"http://127.0.0.1:{http.server_port}/served.txt"
        yield http
        http.shutdown()


def test_a_file_is_downloaded_once_and_again_if_damaged(server, tmp_path):
    fetch("set/a.txt", server.url, SHA256).write_bytes(b"da")
    assert fetch("set/a.txt", server.url, SHA256).read_bytes() == b"data"
    (tmp_path / "served.txt").unlink()
    assert fetch("set/a.txt", server.url, SHA256).read_bytes() == b"data"


def test_a_wrong_download_is_refused_and_not_kept(server, tmp_path):
    with pytest.raises(InputError, match="SHA-256"):
        fetch("a.txt", server.url, "0" * 64)
    assert not list((tmp_path / "cache" / "data").iterdir())
    with pytest.raises(InputError, match="HTTP 404"):
        fetch("a.txt", server.url + "x", SHA256)


def test_offline_the_error_says_what_to_get_and_where_to_put_it(server, tmp_path):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError) as caught:
        fetch("set/a.txt", server.url, SHA256)
    for part in (server.url, str(tmp_path / "cache" / "data" / "set" / "a.txt"), "SAMPLEMORE_DATA"):
        assert part in str(caught.value)


def test_the_users_folder_comes_first_and_is_checked(server, tmp_path, monkeypatch):
    monkeypatch.setenv("SAMPLEMORE_DATA", str(tmp_path))
    assert fetch("served.txt", server.url, SHA256) == tmp_path / "served.txt"
    with pytest.raises(InputError, match="not the published file"):
        fetch("served.txt", server.url, "0" * 64)
