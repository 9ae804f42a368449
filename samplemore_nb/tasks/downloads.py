"""Public files: downloaded once from a pinned address, checked against their hash, and cached."""

import os
from pathlib import Path

from samplemore_nb.errors import InputError


def fetch(relative_path: str, url: str, sha256: str) -> Path:
    """The file at `relative_path` under $SAMPLEMORE_DATA if it is there, or else in the cache, downloading it first."""
    import pooch

    folder = os.environ.get("SAMPLEMORE_DATA")
    if folder and (own := Path(folder).expanduser() / relative_path).is_file():
        if pooch.file_hash(str(own)) != sha256:
            raise InputError(f"{own} is not the published file: its SHA-256 should be {sha256}. Replace it with {url}")
        return own
    cached = Path(pooch.os_cache("samplemore")) / "data" / relative_path
    try:
        return Path(pooch.retrieve(url, f"sha256:{sha256}", fname=cached.name, path=cached.parent))
    except ValueError:  # pooch has deleted the download
        cause = f"what arrived does not have the SHA-256 {sha256}"
    except OSError as error:  # the errors of `requests` are OSErrors too
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"HTTP {status}" if status else error.strerror or type(error).__name__
    place = (
        Path(folder, relative_path)
        if folder
        else f"{cached}, or as {relative_path} in a folder named by SAMPLEMORE_DATA"
    )
    raise InputError(f"Could not download {relative_path} ({cause}). Get it from {url} and save it as {place}.")
