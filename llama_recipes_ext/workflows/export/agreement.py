"""Translating the same sentences with a model and with its export."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from statistics import fmean

from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.config.export import ExportSettings
from llama_recipes_ext.config.translation import DecodingSettings, LoadSettings
from llama_recipes_ext.data.sample import sample_rows
from llama_recipes_ext.documents.lines import read_lines
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.modeling.devices.hardware import pick_device, release_memory
from llama_recipes_ext.scoring.metrics.chrf import sentence_chrf
from llama_recipes_ext.translator.backends.registry import abilities_of, load_backend
from llama_recipes_ext.translator.requests import Request, translate_all

LEAST_CHRF = 60  # rounding tips a near tie now and then; a wrong conversion changes nearly every word


@dataclass(frozen=True)
class Agreement:
    sentences: int
    identical: int
    chrf: float  # of the export's translations, with the original's as references

    @classmethod
    def between(cls, original: Sequence[str], exported: Sequence[str]) -> "Agreement":
        pairs = list(zip(original, exported, strict=True))
        scores = [100 if old == new else sentence_chrf([new], [old])[0] for old, new in pairs]
        return cls(len(pairs), sum(old == new for old, new in pairs), fmean(scores))

    def __str__(self) -> str:
        return f"{self.identical} of {self.sentences} translations equal the original's (chrF {self.chrf:.1f})"


def sample_requests(source: ModelSource, target: str | None, count: int) -> list[Request]:
    """The package's sentences in the run's directions. Agreement needs no sense, so English stands in if it must."""
    rows = sample_rows()[:count]
    directions = sorted(source.trained_directions or [Direction("de", "en"), Direction("en", "de")])
    directions = [each for each in directions if each.tgt == target] or directions
    directions = [each for each in directions if each.src in rows[0]] or directions
    pairs = zip(rows, cycle(directions))
    return [Request(row.get(direction.src, row["en"]), direction, "the check's sample") for row, direction in pairs]


def check_requests(source: ModelSource, target: str | None, settings: ExportSettings) -> list[Request]:
    if not settings.check_input:
        return sample_requests(source, target, settings.check_sentences)
    direction = source.direction(Direction.parse(settings.check_direction or ""))
    lines = enumerate(read_lines(settings.check_input), 1)
    every = (Request(line, direction, f"{settings.check_input}, line {n}") for n, line in lines if line.strip())
    if not (requests := list(islice(every, settings.check_sentences))):
        raise XConstError(f"{settings.check_input} holds no text.")
    return requests


def greedy(source: ModelSource, requests: Sequence[Request], settings: ExportSettings) -> list[str]:
    """Without beams, so that only the weights are compared: CTranslate2's beam search stops by another rule."""
    is_exact = pick_device(settings.device).type == "cpu" and abilities_of(source).has_torch_weights
    load = LoadSettings(dtype="float32" if is_exact else None, trust_remote_code=settings.trust_remote_code)
    backend = load_backend(source, load, settings.device)
    found = translate_all(partial(backend.answer, settings=DecodingSettings(beam_size=1)), requests)
    # The next model needs this one's memory, and CTranslate2 cannot use what PyTorch keeps in reserve.
    del backend
    release_memory()
    return [translation.text for translation in found]
