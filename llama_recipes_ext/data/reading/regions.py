"""A corpus's rows under its own language codes. Whether `pt-BR` is `pt` depends on what all its files hold."""

import logging
import marshal
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO

from llama_recipes_ext.config.data import ReadingSettings
from llama_recipes_ext.data.reading.rows import OTHER_DIRECTION, Row, Skip
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import find_regional, has_region, without_region
from llama_recipes_ext.languages.regions import BY_CONTENT, Naming, meant

log = logging.getLogger(__name__)

_BATCH = 1024
Numbered = tuple[int, Row | Skip]  # with the number of its source


class Regions:
    """Decides on the first pass, and remembers for later ones. `typed` are the languages that the user asked for."""

    def __init__(self, settings: ReadingSettings, typed: Iterable[str], naming: Naming = BY_CONTENT) -> None:
        self.naming, self.typed = naming, set(filter(has_region, typed))
        chosen = list(map(find_regional, settings.data_columns))
        self.chosen = list(filter(None, chosen)) if all(chosen) else []  # otherwise they name some table's columns
        self.codes: dict[str, str] = {}  # by stated code, as far as the corpus has been read; none for one left out
        self._in_doubt = {without_region(code) for code in (*self.typed, *self.chosen) if has_region(code)}
        self._decided = False

    @property
    def languages(self) -> set[str]:
        return set(self.codes.values())

    def stated(self, code: str) -> str:
        """With its region again, if the files give it just one."""
        spellings = [stated for stated, own in self.codes.items() if own == code]
        return spellings[0] if len(spellings) == 1 else code

    def settled(self, rows: Iterator[Numbered]) -> Iterator[Numbered]:
        """Rows pass straight through until one has a region. From there they wait for the end of the corpus."""
        if not self._decided:
            plain: set[tuple[str, ...]] = set()
            for number, row in rows:
                if isinstance(row, Row) and row.languages not in plain:
                    if any(has_region(code) or code in self._in_doubt for code in row.languages):
                        rows = chain([(number, row)], rows)
                        break
                    plain.add(row.languages)
                    self.codes |= {code: code for code in row.languages}
                yield number, row
            else:
                return
            rows = self._held_back(rows)
        yield from self._renamed(rows)

    def _held_back(self, rows: Iterator[Numbered]) -> Iterator[Numbered]:
        """On disk, which is several times faster than parsing the files twice."""
        stated, batches = set(self.codes), 0
        with tempfile.TemporaryFile() as spool:
            while batch := list(islice(rows, _BATCH)):
                stated.update(*{row.languages for _, row in batch if isinstance(row, Row)})
                _append(marshal.dumps([(number, *row) for number, row in batch]), spool)
                batches += 1
            self._decide(stated)
            spool.seek(0)
            for _ in range(batches):
                for number, *fields in marshal.loads(marshal.load(spool)):
                    yield number, Row(*fields) if len(fields) > 1 else Skip(*fields)

    def _decide(self, stated: set[str]) -> None:
        """Of a language that --data_columns names, other regions are left out. Those that remain count."""
        codes = BY_CONTENT.codes(stated)
        named = set(map(without_region, self.chosen))
        picked = {codes[code] for word in self.chosen for code in meant(word, stated)}
        kept = {code for code in stated if codes[code] in picked or without_region(code) not in named}
        # A typed region counts as being there, so that a lone pt-PT can't answer for pt-BR.
        self.codes = {code: own for code, own in self.naming.codes(kept | self.typed).items() if code in kept}
        self._decided = True
        if apart := sorted(filter(has_region, self.languages)):
            log.info(f"Regions that count as languages of their own: {', '.join(apart)} (see --join_regions).")

    def _renamed(self, rows: Iterator[Numbered]) -> Iterator[Numbered]:
        layouts: dict[tuple[str, ...], tuple[tuple[str, ...], list[int]]] = {}
        for number, row in rows:
            if isinstance(row, Row):
                if row.languages not in layouts:
                    kept = [place for place, code in enumerate(row.languages) if code in self.codes]
                    layouts[row.languages] = tuple(self.codes[row.languages[place]] for place in kept), kept
                languages, kept = layouts[row.languages]
                if len(kept) == len(row.languages):
                    row = Row(languages, row.texts, row.directed)
                elif len(kept) > 1:
                    row = Row(languages, [row.texts[place] for place in kept], row.directed)
                else:
                    row = Skip(OTHER_DIRECTION)
            yield number, row


def _append(batch: bytes, spool: IO[bytes]) -> None:
    try:
        marshal.dump(batch, spool)  # with its length, so that one call reads it back
        spool.flush()
    except OSError as error:
        raise XConstError(f"The scratch copy of the corpus failed: {error}. Set TMPDIR to a roomier folder.") from None
