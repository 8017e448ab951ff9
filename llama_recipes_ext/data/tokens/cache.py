"""A corpus, tokenised once into files that every rank maps into memory."""

import hashlib
import json
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from llama_recipes_ext import files, prompts
from llama_recipes_ext.artifacts import caches
from llama_recipes_ext.artifacts.sentence_hashes import hashes_of
from llama_recipes_ext.data.reading.corpus import READER_VERSION, Corpus, Pair
from llama_recipes_ext.data.tokens.encoders import EncodedPair, TextEncoder
from llama_recipes_ext.data.tokens.samples import Samples, Sentences
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction

_LAYOUT = 5
_CHUNK = 512
_ROW = np.dtype(
    [
        ("start", "<i8"),
        ("lengths", "<i4", 3),  # prompt, copy prompt, target
        ("hashes", "<u8", 2),  # source, target
        ("checksum", "<u4"),  # of its tokens
        ("direction", "<i4"),
        ("number", "<i8"),  # the pair's place in the corpus
    ]
)
_SENTENCES = ("hashes", "lengths", "direction")
_Chunk = tuple[list[Pair], list[EncodedPair]]


class TokenCache:
    def __init__(self, folder: Path) -> None:
        summary = json.loads((folder / "summary.json").read_text(encoding="utf-8"))
        self.folder = folder
        self._direction_names: list[str] = summary["directions"]
        self.skipped: dict[str, int] = summary["skipped"]
        self.rows: NDArray[Any] = np.memmap(folder / "rows", _ROW, "r")
        self._tokens: NDArray[Any] = np.memmap(folder / "tokens", summary["token_type"], "r")

    @classmethod
    def open(
        cls, corpus: Corpus, encoder: TextEncoder, prompt_type: str, limit: int, seed: int, noun: str = "pair"
    ) -> "TokenCache":
        templates = prompts.training_templates(prompt_type)
        seed = seed if len(templates) > 1 else 0
        chunks = _encoded(corpus, encoder, templates, seed)
        frames = list(map(encoder.frame, templates))
        return cls.build([corpus.cache_key(), templates, frames, seed], chunks, corpus.skipped, encoder, limit, noun)

    @classmethod
    def build(
        cls, key: object, chunks: Iterator[_Chunk], skipped: Counter[str], encoder: TextEncoder, limit: int, noun: str
    ) -> "TokenCache":
        """Reads the chunks unless the cache exists. Of several processes, one builds and the others wait."""
        folder = caches.entry_path("tokens", [_LAYOUT, READER_VERSION, key, encoder.fingerprint(), limit])
        return cls(caches.cached(folder, lambda scratch: _write(scratch, chunks, skipped, encoder, limit, noun)))

    @cached_property
    def directions(self) -> list[Direction]:
        return [Direction.parse(name) for name in self._direction_names]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> EncodedPair:
        start, (prompt, copy, target) = int(self.rows["start"][index]), self.rows["lengths"][index].tolist()
        ids = self._tokens[start : start + prompt + copy + target].tolist()
        return EncodedPair(ids[:prompt], ids[prompt : prompt + copy], ids[prompt + copy :])

    def fingerprint(self, members: range | NDArray[Any], columns: Sequence[str] = _SENTENCES) -> str:
        """Follows these rows and their order, but not the files that they came from."""
        summary = hashlib.sha256(str(self._direction_names).encode())
        for start in range(0, len(members), 2**18):
            rows = self.rows[members[start : start + 2**18]]
            for column in columns:
                summary.update(rows[column].tobytes())
        return summary.hexdigest()[:32]

    def token_digest(self, members: range | NDArray[Any]) -> str:
        """Unlike the fingerprint, it also follows letter case, spacing and every token."""
        return self.fingerprint(members, ["checksum"])

    def language_sample(self) -> Sentences:
        return dict(json.loads((self.folder / "languages.json").read_bytes()))

    def pair_sample(self) -> list[Pair]:
        stored = json.loads((self.folder / "pairs.json").read_bytes())
        return [Pair(self.directions[number], source, target) for number, source, target in stored]

    def pair_keys(self) -> NDArray[np.uint64]:
        """Equal for the two directions of a pair, and for its duplicates."""
        return np.asarray(self.rows["hashes"][:, 0] + self.rows["hashes"][:, 1])


def in_chunks(pairs: Iterator[Pair]) -> Iterator[list[Pair]]:
    while chunk := list(islice(pairs, _CHUNK)):
        yield chunk


def _encoded(corpus: Corpus, encoder: TextEncoder, templates: list[prompts.Template], seed: int) -> Iterator[_Chunk]:
    def encode(pairs: list[Pair], choices: NDArray[np.int64]) -> _Chunk:
        return pairs, encoder.pairs(pairs, [templates[choice] for choice in choices])

    # The tokenizer releases the interpreter lock, so reading and writing overlap with it.
    random, pending = np.random.default_rng(seed), []
    with ThreadPoolExecutor(2) as pool:
        for pairs in in_chunks(corpus.pairs()):
            pending.append(pool.submit(encode, pairs, random.integers(len(templates), size=len(pairs))))
            if len(pending) > 2:
                yield pending.pop(0).result()
        yield from (future.result() for future in pending)


def _write(
    folder: Path, chunks: Iterator[_Chunk], unread: Counter[str], encoder: TextEncoder, limit: int, noun: str
) -> None:
    token_type = np.min_scalar_type(encoder.vocabulary_size)
    directions: dict[Direction, int] = {}
    seen = kept = written = unknown = 0
    sample = Samples()
    with (
        (folder / "rows").open("wb") as row_file,
        (folder / "tokens").open("wb") as token_file,
        tqdm(desc="tokenising", unit=" pairs", unit_scale=True, delay=2, disable=None) as progress,
    ):
        for pairs, encoded in chunks:
            known = [index for index, pair in enumerate(encoded) if encoder.knows(pair.prompt_ids, pair.target_ids)]
            unknown += len(pairs) - len(known)
            fitting = [index for index in known if encoded[index].longest_view <= limit]
            parts = [ids for index in fitting for ids in vars(encoded[index]).values()]
            rows = _rows(taken := [pairs[index] for index in fitting], parts, directions)
            sample.add(taken, rows["hashes"].tolist())
            tokens = np.fromiter(chain.from_iterable(parts), token_type)
            rows["checksum"] = [zlib.crc32(tokens[start:end].data) for start, end in pairwise([*rows["start"], None])]
            rows["start"] += written
            rows["number"] = np.add(fitting, seen)
            row_file.write(rows.tobytes())
            token_file.write(tokens.tobytes())
            seen, kept, written = seen + len(pairs), kept + len(fitting), written + len(tokens)
            progress.update(len(pairs))
    skipped = unread + Counter({f"longer than --context_length {limit}": seen - kept - unknown})
    skipped += Counter({"characters that the tokenizer lacks": unknown})
    if not kept:
        raise XConstError(f"No {noun} is left. Left out: {dict(skipped) or 'nothing; the data is empty'}.")
    summary = {"directions": list(map(str, directions)), "skipped": skipped, "token_type": token_type.str}
    files.write_json(folder / "languages.json", sample.sentences())
    files.write_json(folder / "pairs.json", [[directions[way], *texts] for way, *texts in sample.pairs()])
    files.write_json(folder / "summary.json", summary)


def _rows(pairs: list[Pair], parts: list[list[int]], directions: dict[Direction, int]) -> NDArray[Any]:
    rows = np.zeros(len(pairs), _ROW)
    rows["lengths"] = np.fromiter(map(len, parts), np.int32).reshape(-1, 3)
    sizes = rows["lengths"].sum(axis=1)
    rows["start"] = sizes.cumsum() - sizes
    rows["hashes"] = hashes_of(text for pair in pairs for text in (pair.source, pair.target)).reshape(-1, 2)
    rows["direction"] = [directions.setdefault(pair.direction, len(directions)) for pair in pairs]
    return rows
