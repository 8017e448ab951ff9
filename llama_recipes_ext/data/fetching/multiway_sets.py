"""Test sets that have the same sentences in many languages, each stored as its makers ship it."""

import re
from pathlib import Path

from llama_recipes_ext import files
from llama_recipes_ext.artifacts import hub
from llama_recipes_ext.data.fetching.download import Remote, download, tar_members
from llama_recipes_ext.errors import DownloadError

NTREX = Remote("https://github.com/MicrosoftTranslator/NTREX/archive/refs/heads/main.tar.gz")
_NTREX_MEMBER = re.compile(r"[^/]+/(LICENSE(\.md)?|NTREX-128/newstest2019-[\w.-]+\.txt)")


def build_ntrex(folder: Path, downloads: Path) -> None:
    for name, content in tar_members(download(NTREX, downloads / "ntrex.tar.gz"), _NTREX_MEMBER.fullmatch):
        (folder / Path(name).name).write_bytes(content)
    if not (folder / "newstest2019-src.eng.txt").exists():
        raise DownloadError(f"{NTREX.url} does not hold NTREX-128.")


def build_wmt24pp(folder: Path, downloads: Path) -> None:
    _from_hub("google/wmt24pp", ["en-*.jsonl"], folder)


def build_flores_plus(folder: Path, downloads: Path) -> None:
    _from_hub("openlanguagedata/flores_plus", ["dev/*", "devtest/*"], folder)


def _from_hub(name: str, patterns: list[str], folder: Path) -> None:
    from huggingface_hub import snapshot_download

    try:
        snapshot_download(name, repo_type="dataset", allow_patterns=[*patterns, "README.md"], local_dir=folder)
    except (OSError, ValueError) as error:
        raise DownloadError(f"The Hugging Face hub did not supply {name}: {hub.cause_of(error)}") from None
    files.remove(folder / ".cache")
    if not any(path for pattern in patterns for path in folder.glob(pattern)):
        raise DownloadError(f"The Hugging Face hub did not supply {name}.")
