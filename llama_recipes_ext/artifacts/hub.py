"""Models on the Hugging Face hub. `OWNER/NAME@REVISION` names one of a model's commits, branches or tags."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from llama_recipes_ext.errors import XConstError


def split_revision(name: str) -> tuple[str, str | None]:
    """A local path has none, whatever it holds."""
    repository, _, revision = name.partition("@")
    return (repository, revision) if revision and not Path(name).expanduser().exists() else (name, None)


def snapshot(name: str, patterns: Sequence[str], silent: bool = True) -> Path:
    """A folder, named after its commit, that holds at least the matching files."""
    repository, revision = split_revision(name)
    if repository.count("/") > 1 or repository.startswith((".", "/", "~")):
        raise XConstError(f"There is no folder {name}.")
    from huggingface_hub import snapshot_download
    from tqdm import tqdm

    class Silent(tqdm):  # type: ignore[type-arg]
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            kwargs["disable"] = True
            super().__init__(*args, **kwargs)

    bar: Any = Silent if silent else None
    try:
        return Path(snapshot_download(repository, revision=revision, allow_patterns=list(patterns), tqdm_class=bar))
    except (OSError, ValueError) as error:
        cause = cause_of(error)
        raise XConstError(f"{name} is not a folder, and the Hugging Face hub did not supply it: {cause}") from None


def stated_digest(path: Path) -> str | None:
    """The hub's cache names a large file after its SHA-256."""
    name = path.resolve().name
    return name if path.is_symlink() and re.fullmatch("[0-9a-f]{64}", name) else None


def cause_of(error: Exception) -> str:
    first_line = str(error).partition("\n")[0]
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status not in (401, 403):
        return first_line
    return f"{first_line} If it is gated or private, ask for access on its page, and log in with `hf auth login`."
