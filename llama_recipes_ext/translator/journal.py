"""Keeping each translation the moment it exists, so that an interrupted job redoes nothing."""

import json
import logging
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from llama_recipes_ext import files, prompts
from llama_recipes_ext.artifacts.model_identity import fingerprint
from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.artifacts.version1 import digests as version1
from llama_recipes_ext.config.fields import OUTPUT, Settings, flags_of
from llama_recipes_ext.config.translation import DecodingSettings, LoadSettings
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.translator.backends.registry import abilities_of
from llama_recipes_ext.translator.requests import Answer, Request, Translation

logger = logging.getLogger(__name__)
_SEARCH_VERSION = 3  # raised when the same model and settings would give other text, so that none is reused
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB")


def identity(source: ModelSource, load: LoadSettings, decoding: DecodingSettings) -> str:
    """Everything besides the request that decides a translation."""
    chosen = _chosen(LoadSettings, load) | _chosen(DecodingSettings, decoding)
    template = prompts.decoding_template(decoding.prompt_type or source.prompt_type)
    chosen["prompt_type"] = [prompts.CHAT, template.prompt] if template.in_chat else template.prompt
    if not abilities_of(source).is_local:
        chosen.pop("beam_size", None)
    return files.digest([fingerprint(source), chosen])


def reuse_keys(source: ModelSource, load: LoadSettings, decoding: DecodingSettings) -> list[str]:
    """What a journal files this system's translations under, and then what it may have filed them under before."""
    system = identity(source, load, decoding)
    if abilities_of(source).is_local:
        return [f"{system}-{_SEARCH_VERSION}"]
    if source.endpoint and source.endpoint.is_raw:
        return [system]
    return [system, version1.system(source, load, decoding)]


@contextmanager
def journaled(answer: Answer, path: Path, systems: Sequence[str]) -> Iterator[Answer]:
    """`answer`, asked only for what the journal does not hold under any of these keys."""

    def recall(request: Request) -> Translation | None:
        for system in systems:
            query = "SELECT beams FROM translations WHERE key = ?"
            if found := journal.execute(query, [_key(system, request)]).fetchone():
                best, *others = (Translation(*beam) for beam in json.loads(found[0]))
                return replace(best, runners_up=tuple(others))
        return None

    def remembering(requests: Sequence[Request]) -> Iterator[tuple[int, Translation]]:
        missing = []
        for index, request in enumerate(requests):
            if known := recall(request):
                yield index, known
            else:
                missing.append(index)
        for place, translation in answer([requests[index] for index in missing]) if missing else ():
            key = _key(systems[0], requests[missing[place]])
            beams = json.dumps([[beam.text, beam.fault, beam.score] for beam in (translation, *translation.runners_up)])
            journal.execute("INSERT OR REPLACE INTO translations VALUES (?, ?)", [key, beams])
            yield missing[place], translation

    try:
        with closing(_open_or_start_anew(path)) as journal:
            yield remembering
    except sqlite3.DatabaseError as error:
        busy = error.sqlite_errorname == "SQLITE_BUSY"
        raise XConstError(f"{path}: {'another job is writing the same output' if busy else error}.") from None


def _chosen(kind: type[Settings], settings: Settings) -> dict[str, object]:
    """Defaults are left out, so that a new flag makes nothing stale."""
    flags = [flag for flag in flags_of(kind) if flag.affects is OUTPUT and not flag.reads]
    return {flag.name: flag.value_in(settings) for flag in flags if flag.value_in(settings) != flag.default}


def _open_or_start_anew(path: Path) -> sqlite3.Connection:
    if journal := _open(path):
        return journal
    logger.warning(f"{path} is damaged, so what it held is translated again.")
    path.unlink()
    return _open_or_start_anew(path)


def _open(path: Path) -> sqlite3.Connection | None:
    """None if it is damaged."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():  # closing any descriptor of a database would drop this process's lock on it
        path.touch(files.PRIVATE_FILE)
    path.chmod(files.PRIVATE_FILE)
    journal = sqlite3.connect(path, timeout=0, isolation_level=None)
    try:
        # The exclusive lock keeps a second job out, and spares the log the shared memory that NFS lacks.
        journal.executescript(
            "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "BEGIN EXCLUSIVE; CREATE TABLE IF NOT EXISTS translations (key PRIMARY KEY, beams); COMMIT;"
        )
        if journal.execute("PRAGMA quick_check").fetchone() == ("ok",):
            return journal
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname not in _DAMAGE:
            journal.close()
            raise
    journal.close()
    return None


def _key(system: str, request: Request) -> str:
    demands = [[request.barred, *(term.forms for term in request.terms)]] if request.constrained else []
    aids = [*demands, *request.examples, *request.hints]
    return files.digest([system, str(request.direction), request.text, *["steered"] * request.steered, *aids])
