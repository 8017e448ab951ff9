"""From what the user typed to the sources to read, in a fixed order."""

import glob
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import takewhile
from pathlib import Path

from llama_recipes_ext.config.data import ReadingSettings
from llama_recipes_ext.data.formats.registry import BY_ENDING
from llama_recipes_ext.data.reading.grouping import group_files, suffix_of, with_siblings
from llama_recipes_ext.data.reading.own_outputs import without_own_outputs
from llama_recipes_ext.data.reading.resource_files import resource_siblings, resource_sources
from llama_recipes_ext.data.reading.rows import Source
from llama_recipes_ext.errors import XConstError, did_you_mean

_NOT_DATA = re.compile(
    r"readme([._-]\w\w)?(\.txt)?"
    r"|(licen[cs]e|copying|notice|changelog|citation|authors|makefile|requirements|(md5|sha\d+)sums)(\.txt|\.cff)?"
    r"|(metadata|dataset_infos?|dataset_dict|state|manifest|config|stats|report)\.json|metadata_dev(test)?\.tsv"
    r"|~\$.*|.*~|thumbs\.db|.*\.(md|rst|pdf|html?|py|ipynb|png|jpe?g|log|ya?ml|toml|ini|lock|bak|pot|mo|dtd|ids)",
    re.IGNORECASE,
)
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def find_sources(
    entries: Sequence[str],
    settings: ReadingSettings,
    split: str = "train",
    group: Callable[[Mapping[Path, bool], ReadingSettings], list[Source]] = group_files,
) -> list[Source]:
    """`split` is the one to take from a Hugging Face dataset when the entry names none."""
    files: dict[Path, bool] = {}  # each with whether the user named it
    datasets = []
    for entry in entries:
        if _is_hub_dataset(entry):
            from llama_recipes_ext.data.formats.records.hub import download

            datasets.append(download(entry, split))
            continue
        for path, named in _files_of(entry, _matches(entry)).items():
            files[path] = named or files.get(path, False)
    once = {os.path.abspath(path): path for path in files}.values()  # noqa: PTH100 (links keep their own names)
    resources = resource_sources({path: files[path] for path in once}, settings)
    paired = {path for source in resources for path in source.paths}
    sources = group({path: files[path] for path in once if path not in paired}, settings) + resources + datasets
    if not sources:
        raise XConstError(f"There are no data files in {', '.join(entries)}.")
    return sources


def local_files(entry: str) -> list[Path]:
    """The files on this machine that reading an entry may open."""
    files = _files_of(entry, local_matches(entry), quietly=True)
    named = [path for path in files if files[path] and path.is_file()]
    return [*files, *(sibling for path in named for _, sibling in resource_siblings(path) or with_siblings(path))]


def _files_of(entry: str, matches: Sequence[Path], quietly: bool = False) -> dict[Path, bool]:
    """Each with whether the user named it. What our own commands wrote there is passed over."""
    files: dict[Path, bool] = {}
    for match in matches:
        if match.is_dir():
            files |= dict.fromkeys(without_own_outputs(_walk(match, set()), match, quietly), False)
        elif match == Path(entry).expanduser():
            files[match] = True
        elif not _NOT_DATA.fullmatch(match.name):
            files[match] = False
    root = Path(*takewhile(lambda part: not glob.has_magic(part), Path(entry).expanduser().parts))
    by_pattern = [match for match in matches if files.get(match) is False]
    passed_over = set(by_pattern).difference(without_own_outputs(by_pattern, root, quietly))
    return {path: named for path, named in files.items() if path not in passed_over}


def _is_hub_dataset(entry: str) -> bool:
    name, colon, _ = entry.partition(":")
    if "://" in entry:
        raise XConstError("Data can't be read from a URL. Download the file, or give a Hugging Face dataset's name.")
    if Path(entry).expanduser().exists():
        return False
    if colon and Path(name).is_dir():
        return True
    # A mistyped path should not be sent to the hub.
    return bool(_HUB_NAME.fullmatch(name)) and not Path(name).parent.exists() and suffix_of(Path(name)) not in BY_ENDING


def local_matches(entry: str) -> list[Path]:
    """The file or folder, or what the entry matches as a pattern, or else as a prefix: `train` for train.de."""
    path = Path(entry).expanduser()
    if path.exists():
        return [path]
    patterns = (str(path), f"{glob.escape(str(path))}.*")
    found = (sorted(glob.glob(pattern, recursive=True)) for pattern in patterns)  # noqa: PTH207 (absolute patterns)
    return list(map(Path, next(filter(None, found), [])))


def _matches(entry: str) -> list[Path]:
    from llama_recipes_ext.data.fetching.datasets import PAPER_DATASETS, fetch

    path = Path(entry).expanduser()
    if entry in PAPER_DATASETS and not path.exists():
        return [fetch(entry)]
    if found := local_matches(entry):
        return found
    beside = [str(other) for other in path.parent.iterdir()] if path.parent.is_dir() else []
    raise XConstError(f"There is no file, folder or dataset {entry}.{did_you_mean(entry, [*beside, *PAPER_DATASETS])}")


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "__")):
            continue
        if not path.is_dir():
            if not _NOT_DATA.fullmatch(path.name):
                yield path
        elif path.resolve() not in seen:
            yield from _walk(path, seen)
