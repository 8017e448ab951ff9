"""`xconst data fetch`."""

import filecmp
import shutil
from contextlib import nullcontext
from pathlib import Path

from llama_recipes_ext.artifacts.ownership import OutputFolder, Work
from llama_recipes_ext.config.data import FetchSettings
from llama_recipes_ext.data.fetching import datasets
from llama_recipes_ext.data.fetching.opus import fetch_archive, find_archives
from llama_recipes_ext.errors import XConstError


def fetch(settings: FetchSettings) -> None:
    names = settings.datasets or (() if settings.opus else tuple(datasets.PAPER_DATASETS))
    for name in names:
        datasets.check_name(name)
    if settings.opus and datasets.local_copy():
        raise XConstError("Nothing is downloaded while XCONST_DATA is set. Unset it to get an OPUS corpus.")
    archives = find_archives(settings.opus, settings.pairs) if settings.opus else []
    output = settings.output_dir and OutputFolder(settings.output_dir, Work.DOWNLOAD)
    with output.locked() if output else nullcontext():
        for name in names:
            path = datasets.fetch(name)
            print(_copy(path, output) if output else path)
        for archive in archives:
            assert output, "FetchSettings asks for one with --opus"
            print(fetch_archive(archive, output))


def _copy(source: Path, output: OutputFolder) -> Path:
    target = output.path / source.name
    if not target.exists():
        with output.writing(source.name) as partial:
            (shutil.copytree if source.is_dir() else shutil.copyfile)(source, partial)
    elif not _holds(target, source):
        raise XConstError(f"{target} exists and differs from {source}. Move it away, or give another --output_dir.")
    return target


def _holds(target: Path, source: Path) -> bool:
    if source.is_dir():
        return all(_holds(target / entry.name, entry) for entry in source.iterdir())
    return target.is_file() and filecmp.cmp(source, target, shallow=False)
