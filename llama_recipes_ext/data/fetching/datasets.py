"""Where a named data set is: in the user's local copy, or in the cache, which is filled on first use."""

import os
from collections.abc import Callable
from pathlib import Path

from llama_recipes_ext.data.fetching import sacrebleu_sets
from llama_recipes_ext.errors import DownloadError, XConstError, did_you_mean
from llama_recipes_ext.files import atomic, build_lock, cache_dir, remove

# name: what it may be called on disk. A download takes the first.
PAPER_DATASETS = {
    "paper-train": ("paper-train",),
    "paper-cs-de": ("paper-cs-de",),
    "wmt22": ("wmt22",),
    "flores": ("flores200_dataset",),
    "lid": ("lid.176.bin", "lid.176.ftz"),
}
DATASETS = PAPER_DATASETS | {"flores+": ("flores_plus",), "ntrex": ("NTREX",), "wmt24++": ("wmt24pp",)}


def fetch(name: str) -> Path:
    """The folder or file of a data set. With XCONST_DATA set, nothing is downloaded."""
    check_name(name)
    if folder := local_copy():
        return _find(name, folder)
    path = _in_cache(name)
    if not path.exists():  # looked at before locking, so that a filled cache may be read-only
        with build_lock(path):
            if not path.exists():
                _build(name, path)
    return path


def is_on_this_machine(name: str) -> bool:
    if folder := local_copy():
        return any((folder / entry).exists() for entry in _names_on_disk(name))
    return _in_cache(name).exists()


def check_name(name: str) -> None:
    if name not in DATASETS and name not in sacrebleu_sets.names():
        known = f"Known: {', '.join(DATASETS)}, and those of `sacrebleu --list`."
        raise XConstError(f"There is no data set {name!r}.{did_you_mean(name, DATASETS)} {known}")


def local_copy() -> Path | None:
    folder = os.environ.get("XCONST_DATA")
    return Path(folder).expanduser() if folder else None


def _names_on_disk(name: str) -> tuple[str, ...]:
    return DATASETS.get(name, (name.replace("/", "-"),))


def _in_cache(name: str) -> Path:
    return cache_dir() / "data" / _names_on_disk(name)[0]


def _find(name: str, folder: Path) -> Path:
    for entry in _names_on_disk(name):
        if (folder / entry).exists():
            return folder / entry
    problem = f"has no {' or '.join(_names_on_disk(name))}" if folder.is_dir() else "is not a folder"
    raise XConstError(f"XCONST_DATA names {folder}, which {problem}. {_offline_advice(name)}")


def _offline_advice(name: str) -> str:
    return (
        f"Run `xconst data fetch --datasets {name} --output_dir DIR` on a machine with a network, "
        "copy DIR here, and set XCONST_DATA=DIR."
    )


def _build(name: str, path: Path) -> None:
    from llama_recipes_ext.data.fetching import multiway_sets, paper
    from llama_recipes_ext.data.fetching.download import download

    # Archives outlive a failed build, so that the next try fetches only the rest.
    downloads = path.with_name(f".{path.name}.downloads")
    builders: dict[str, Callable[[Path, Path], None]] = {
        "paper-train": lambda folder, downloads: paper.build_train(folder, downloads, fetch("flores")),
        "paper-cs-de": paper.build_cs_de,
        "wmt22": paper.build_wmt22,
        "flores": paper.build_flores,
        "flores+": multiway_sets.build_flores_plus,
        "ntrex": multiway_sets.build_ntrex,
        "wmt24++": multiway_sets.build_wmt24pp,
    }
    try:
        if name == "lid":
            download(paper.LID, path)
        else:
            with atomic(path) as folder:
                folder.mkdir()
                if name in builders:
                    builders[name](folder, downloads)
                else:
                    sacrebleu_sets.build(name, folder)
    except DownloadError as error:
        raise XConstError(f"{error} Offline? {_offline_advice(name)}") from None
    remove(downloads)
