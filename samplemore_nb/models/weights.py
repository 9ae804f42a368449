"""Find, download or convert a `local/` model's GGUF file, and remember what is in it."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from boltons.fileutils import atomic_save
from filelock import FileLock
from platformdirs import user_cache_path

from samplemore_nb.errors import InputError, ServerUnusable
from samplemore_nb.models.address import environment
from samplemore_nb.models.model import Model

# Repositories of safetensors that are converted here, each at a fixed commit.
CONVERTIBLE = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": "12fd25f77366fa6b3b4b768ec3050bf629380bac",
    "HuggingFaceTB/SmolLM2-360M-Instruct": "a10cc1512eabd3dde888204e902eca88bddb4951",
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": "31b70e2e869a7173562077fd711b654946d38674",
    "HuggingFaceTB/SmolLM3-3B": "fcdab600285a1a9288ed2b08a38e2499bb9cca79",
}
PART = re.compile(r"-\d{5}-of-\d{5}(?=\.gguf$)")
DEFAULT_QUANTS = ("Q4_K_M", "Q8_0")


@dataclass(frozen=True)
class Weights:
    path: str
    stamp: str  # sizes and modification times, which say when to read the file again
    digest: str
    trained_context: int
    cache_bytes_per_token: int
    parameters: int


def find_weights(model: Model) -> Weights:
    """Slow the first time. Later it reads one small note, and needs no network."""
    file = Path(model.served_name).expanduser().absolute() if model.is_file else None
    if file and not file.is_file():
        raise InputError(f"There is no GGUF file at {file}. For an absolute path, write local//path/to/model.gguf.")
    folder = user_cache_path("samplemore") / "models"
    note = folder / f"{hashlib.sha256(str(file or model.served_name).encode()).hexdigest()[:16]}-2.json"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(note.with_suffix(".lock")):
            if note.exists():
                known = Weights(**json.loads(note.read_text(encoding="utf-8")))
                if known.stamp == _stamp(Path(known.path)):
                    return known
            weights = _inspect(file or _fetch(model.served_name, folder))
            with atomic_save(str(note), overwrite_part=True) as stream:
                stream.write(json.dumps(asdict(weights)).encode())
            return weights
    except OSError as error:
        raise ServerUnusable(
            f"Cannot prepare {model.name} in {folder} ({error}). Check its space and access."
        ) from None


def _fetch(name: str, folder: Path) -> Path:
    """`name` is OWNER/REPO, then perhaps :QUANT, then perhaps @REVISION."""
    name, _, revision = name.partition("@")
    repo, _, quant = name.partition(":")
    pinned = next((commit for known, commit in CONVERTIBLE.items() if known.lower() == repo.lower()), None)
    if not pinned:
        files = choose_files(repo, quant, _ask_hub("list_repo_files", repo, revision=revision or None))
        return Path(_ask_hub("snapshot_download", repo, revision=revision or None, allow_patterns=files)) / files[0]
    from samplemore_nb.models.convert import SOURCE_FILES, convert

    quant = quant.upper() or "Q8_0"
    if revision or quant not in ("Q8_0", "Q4_0"):
        raise InputError(f"{repo} is converted from a fixed revision: write local/{repo}, or local/{repo}:Q4_0.")
    target = folder / f"{repo.partition('/')[2]}-{quant}.gguf"
    with FileLock(target.with_suffix(".lock")):
        if not target.exists():
            source = _ask_hub("snapshot_download", repo, revision=pinned, allow_patterns=SOURCE_FILES)
            convert(Path(source), target.with_suffix(".partial"), quant)
            target.with_suffix(".partial").replace(target)
    return target


def _ask_hub(function: str, repo: str, **arguments: Any) -> Any:
    import huggingface_hub

    try:
        return getattr(huggingface_hub, function)(repo, token=environment().get("HF_TOKEN"), **arguments)
    except Exception as error:  # the hub's client raises its own, its HTTP library's and the system's
        reason = str(error).strip().partition("\n")[0]
        raise ServerUnusable(
            f"Cannot download {repo} from Hugging Face ({type(error).__name__}: {reason}). "
            "Check the name (local/OWNER/REPO, or a path ending in .gguf), the network and, if it is gated, HF_TOKEN."
        ) from None


def choose_files(repo: str, quant: str, files: Sequence[str]) -> list[str]:
    """The file of one quantisation, or all its parts in order."""
    models: dict[str, list[str]] = {}
    for file in sorted(files):
        if file.endswith(".gguf") and "mmproj" not in file.lower():
            models.setdefault(PART.sub("", file), []).append(file)
    if not models:
        raise InputError(f"{repo} holds no GGUF file. Name a GGUF repository (often {repo}-GGUF), or use ollama/.")
    if len(models) == 1 and not quant:
        return next(iter(models.values()))
    for wanted in [quant] if quant else DEFAULT_QUANTS:
        matches = [name for name in models if re.search(rf"(^|[-_./]){re.escape(wanted)}\.gguf$", name, re.IGNORECASE)]
        if matches:
            return models[min(matches, key=len)]
    raise InputError(f"Choose one file of {repo} with local/{repo}:QUANT. It holds {', '.join(models)}.")


def _parts(path: Path) -> list[Path]:
    siblings = path.parent.glob("*.gguf") if PART.search(path.name) else [path]
    return sorted(part for part in siblings if PART.sub("", part.name) == PART.sub("", path.name) and part.exists())


def _stamp(path: Path) -> str:
    return " ".join(f"{part.stat().st_size}@{part.stat().st_mtime_ns}" for part in _parts(path))


def _inspect(path: Path) -> Weights:
    import gguf
    import numpy as np

    try:
        readers = [gguf.GGUFReader(part) for part in _parts(path)]
        fields = readers[0].fields
        parameters = sum(int(tensor.n_elements) for reader in readers for tensor in reader.tensors)
        architecture = fields["general.architecture"].contents()

        def number(name: str, default: int = 1) -> int:
            field = fields.get(f"{architecture}.{name}")
            return int(np.max(field.contents())) if field else default  # some give one value a layer

        heads = number("attention.head_count") or 1
        width = number("attention.key_length", number("embedding_length") // heads)
        per_token = 4 * width * number("attention.head_count_kv", heads) * number("block_count")  # 16-bit K and V
    except (ValueError, LookupError) as error:
        raise InputError(f"{path} is not a whole GGUF model ({error}). Download it again.") from None
    digest = hashlib.sha256()
    for part in _parts(path):
        with part.open("rb") as stream:
            hashlib.file_digest(stream, lambda: digest)
    context = number("context_length", 0)
    return Weights(str(path), _stamp(path), digest.hexdigest(), context, max(1, per_token), parameters)
