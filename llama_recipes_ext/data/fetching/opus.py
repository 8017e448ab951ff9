"""OPUS corpora: opustools knows what there is, and the download is ours, so that it resumes and is atomic."""

import logging
import re
import shutil
import socket
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from llama_recipes_ext.artifacts.ownership import OutputFolder
from llama_recipes_ext.data.fetching.download import TIMEOUT_SECONDS, DownloadError, Remote, download
from llama_recipes_ext.errors import XConstError, did_you_mean, require
from llama_recipes_ext.files import remove
from llama_recipes_ext.languages.codes import Direction, find_language

logger = logging.getLogger(__name__)
_NORWEGIAN = {"nb": "no", "no": "nb"}  # corpora list Bokmål under either code
Entry = dict[str, Any]  # a row of the OPUS catalogue: corpus, version, source, target, url, alignment_pairs


@dataclass(frozen=True)
class OpusArchive:
    """One language pair of one release."""

    name: str
    url: str
    languages: dict[str, str]  # OPUS's code: ours


def find_archives(corpora: Sequence[str], pairs: Sequence[str]) -> list[OpusArchive]:
    """Every pair of every corpus, or an error before anything is downloaded."""
    require("opustools", "--opus", extra="opus")
    directions = {pair: Direction.parse(pair).without_regions() for pair in pairs}
    with TemporaryDirectory() as scratch:
        listed = {corpus: _entries(corpus, Path(scratch)) for corpus in corpora}
    return [_choose(corpus, listed[corpus], *pair) for corpus in listed for pair in directions.items()]


def fetch_archive(archive: OpusArchive, output: OutputFolder) -> Path:
    """A folder with the two line-aligned files and the corpus's own README and LICENSE."""
    folder = output.path / archive.name
    if folder.exists():
        return folder
    zipped = download(Remote(archive.url), output.path / f".{archive.name}.zip")
    try:
        with output.writing(archive.name) as partial, zipfile.ZipFile(zipped) as source:
            partial.mkdir()
            for name, member in _wanted_members(archive, source.namelist()).items():
                with source.open(member) as content, (partial / name).open("wb") as file:
                    shutil.copyfileobj(content, file)
    except (zipfile.BadZipFile, zlib.error) as error:  # OPUS lists no checksums, but a zip has a CRC per file
        raise DownloadError(f"{archive.url} arrived damaged, and was discarded: {error}.") from None
    finally:
        remove(zipped)
    return folder


def _entries(corpus: str, scratch: Path) -> list[Entry]:
    """Rows from the catalogue inside opustools or, for what is newer than that, from the OPUS API."""
    from opustools import OpusGet

    if not re.fullmatch(r"[\w.+-]+(/[\w.+-]+)?", corpus):
        raise XConstError(f"--opus takes NAME or NAME/RELEASE, not {corpus!r}.")
    name, _, release = corpus.partition("/")
    shared = {"preprocess": "moses", "download_dir": str(scratch), "database": str(scratch / "catalogue.db")}
    known = {title.lower(): title for title in OpusGet(local_db=True, **shared).dbo.run_corpora_query({})}
    query = {"directory": known.get(name.lower(), name), "release": release or "latest", **shared}
    missing = f"no {corpus}.{'' if name.lower() in known else did_you_mean(name, known.values())}"
    previous = socket.getdefaulttimeout()
    socket.setdefaulttimeout(TIMEOUT_SECONDS)  # opustools takes no timeout
    try:
        entries = OpusGet(local_db=True, **query).get_corpora_data()[0] or OpusGet(**query).get_corpora_data()[0]
    except (OSError, HTTPException, ValueError, KeyError) as error:
        raise XConstError(f"The OPUS API gave no list ({error}), and opustools' own has {missing}") from None
    finally:
        socket.setdefaulttimeout(previous)
    if not entries:
        raise XConstError(f"OPUS has {missing}")
    return entries


def _choose(corpus: str, entries: list[Entry], typed: str, direction: Direction) -> OpusArchive:
    """OPUS lists regions apart (pt, pt_BR): take the codes as they were typed, or else the largest."""
    wanted = {direction.src, direction.tgt}
    stand_ins = {_NORWEGIAN[code]: code for code in wanted & _NORWEGIAN.keys() if _NORWEGIAN[code] not in wanted}

    def languages(entry: Entry) -> dict[str, str]:
        found = {code: find_language(code) or code for code in (entry["source"], entry["target"])}
        return {code: stand_ins.get(language, language) for code, language in found.items()}

    def preference(entry: Entry) -> tuple[bool, int]:
        return sorted(_words(_pair(entry))) == sorted(_words(typed)), _size(entry)

    def is_variant(entry: Entry) -> bool:
        return _without_scripts(languages(entry).values()) == _without_scripts(wanted)

    variants = ", ".join(f"{_pair(entry)} ({_size(entry):,} pairs)" for entry in entries if is_variant(entry))
    matches = [entry for entry in entries if set(languages(entry).values()) == wanted]
    if not matches:
        codes = ", ".join(sorted({code for entry in entries for code in languages(entry).values()}))
        raise XConstError(
            f"{corpus} has no {direction}. {f'It has {variants}' if variants else f'Its languages are {codes}'}."
        )
    best = max(matches, key=preference)
    if sum(map(is_variant, entries)) > 1 or not preference(best)[0]:
        logger.warning(
            f"{corpus} has {variants}. Taking {_pair(best)}; --pairs takes any of them as it is written here."
        )
    name = re.sub(r"[^\w.+-]", "_", f"{best['corpus']}-{best['version']}.{_pair(best)}")
    return OpusArchive(name, best["url"], languages(best))


def _pair(entry: Entry) -> str:
    return f"{entry['source']}-{entry['target']}"


def _size(entry: Entry) -> int:
    return int(entry["alignment_pairs"] or 0)


def _without_scripts(codes: Iterable[str]) -> list[str]:
    return sorted(code.partition("_")[0] for code in codes)


def _words(codes: str) -> list[str]:
    return re.split("[-_]", codes.lower())


def _wanted_members(archive: OpusArchive, members: list[str]) -> dict[str, str]:
    """Our file name: the member's. No name from the archive becomes a path."""
    wanted: dict[str, str] = {name: name for name in ("README", "LICENSE") if name in members}
    for theirs, ours in archive.languages.items():
        found = [member for member in members if member.endswith(f".{theirs}")]
        if len(found) != 1:
            raise XConstError(f"{archive.url} should hold one file that ends in .{theirs}, and has {len(found)}.")
        wanted[f"opus.{'-'.join(archive.languages.values())}.{ours}"] = found[0]
    return wanted
