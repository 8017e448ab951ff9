"""An exported CTranslate2 model, in that library's own search. Prompts, budgets and limits are `Engine`'s."""

import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.config.translation import LoadSettings
from llama_recipes_ext.decoding.beams import Hypothesis, Job
from llama_recipes_ext.errors import XConstError, require
from llama_recipes_ext.translator.backends.registry import Abilities, Backend

Beam = tuple[list[int], float]  # its tokens, and their mean log-probability


def abilities(source: ModelSource) -> Abilities | None:
    return Abilities(is_local=True, gives_scores=True) if (source.folder / "model.bin").exists() else None


def load(source: ModelSource, settings: LoadSettings, device_name: str | None) -> Backend:
    require("ctranslate2", f"The model in {source.name}", extra="export")
    from transformers import GenerationConfig

    from llama_recipes_ext.data.tokens.for_model import text_encoder
    from llama_recipes_ext.modeling import loading
    from llama_recipes_ext.modeling.devices import hardware
    from llama_recipes_ext.modeling.exporting import TRANSFORMERS_CONFIG
    from llama_recipes_ext.translator.engine import Engine

    if not (source.folder / TRANSFORMERS_CONFIG).exists():
        raise XConstError(
            f"{source.name} lacks {TRANSFORMERS_CONFIG}, which gives the model's limits. "
            "Convert the original with: xconst export --format ctranslate2"
        )
    if settings.quantization:
        raise XConstError("A CTranslate2 model is quantised when it is exported. Leave out --quantization.")
    config = loading.read_config(str(source.folder / TRANSFORMERS_CONFIG), settings.trust_remote_code)
    encoder = text_encoder(loading.load_tokenizer(source.name, settings.trust_remote_code, config), config)
    device = hardware.pick_device(device_name)
    try:
        ends = GenerationConfig.from_pretrained(source.folder).eos_token_id
        ends = list(dict.fromkeys([*ends, *encoder.line_breaks]))
        decoder = CTranslate2Decoder(source.folder, config, ends, device, settings.dtype or "default")
    except (OSError, RuntimeError, ValueError) as error:
        raise XConstError(f"Cannot load {source.name}: {error}") from None
    return Engine(decoder, encoder, source.prompt_type)


class CTranslate2Decoder:
    def __init__(self, folder: Path, config: Any, end_tokens: Sequence[int], device: Any, compute_type: str) -> None:
        import ctranslate2
        import torch

        self.config, self.end_tokens, self.device = config, end_tokens, device
        kind = ctranslate2.Translator if config.is_encoder_decoder else ctranslate2.Generator
        options = {"device_index": device.index or 0, "intra_threads": torch.get_num_threads()}
        self.model = kind(str(folder), device.type, compute_type=compute_type, **options)
        vocabulary = folder / ("shared_vocabulary.json" if config.is_encoder_decoder else "vocabulary.json")
        self.pieces: list[str] = json.loads(vocabulary.read_bytes())
        self.numbers = {piece: number for number, piece in enumerate(self.pieces)}

    def decode(
        self, jobs: Sequence[Job], beam_size: int, batch_size: int | None, more: Callable[[], Sequence[Job]] = tuple
    ) -> Iterator[tuple[int, Hypothesis]]:
        """CTranslate2 cannot refill a batch, so `more` is never called.

        It also has one budget for a whole batch. A job whose search ran past its own is decoded again, among equals.
        """
        from llama_recipes_ext.decoding.decoder import MOST_BEAMS

        size, overrun = batch_size or max(MOST_BEAMS[self.device.type] // beam_size, 1), []
        for numbers in _batches(jobs, range(len(jobs)), self._shape, size):
            batch = [jobs[number] for number in numbers]
            largest = max(job.budget for job in batch)
            for number, job, beams in zip(numbers, batch, self._search(batch, beam_size, largest), strict=True):
                if job.budget == largest or max(len(tokens) for tokens, _ in beams) < job.budget:
                    yield number, self._hypothesis(*beams)
                else:
                    overrun.append(number)
        for numbers in _batches(jobs, overrun, lambda job: (self._shape(job), job.budget), size):
            found = self._search([jobs[number] for number in numbers], beam_size, jobs[numbers[0]].budget)
            yield from zip(numbers, (self._hypothesis(*beams) for beams in found), strict=True)

    def release(self) -> None:
        """Nothing is kept between searches."""

    def _shape(self, job: Job) -> Hashable:
        """What a batch must share. A generator would count the tail of a longer prompt as part of its translation."""
        return job.least, self.config.is_encoder_decoder or len(job.prompt)

    def _search(self, jobs: list[Job], beam_size: int, budget: int) -> list[list[Beam]]:
        """Every finished beam of each job, best first. The longest shows how far the search went."""
        prompts, least = [[self.pieces[token] for token in job.prompt] for job in jobs], jobs[0].least
        options = {"beam_size": beam_size, "num_hypotheses": beam_size, "return_scores": True}
        ending = {"end_token": self.end_tokens, "return_end_token": True}
        if not self.config.is_encoder_decoder:
            lengths = {"min_length": least, "max_length": budget}
            results = self.model.generate_batch(prompts, include_prompt_in_result=False, **options, **ending, **lengths)
            return [list(zip(result.sequences_ids, result.scores, strict=True)) for result in results]
        openings = [[self.pieces[token] for token in (job.start, job.first) if token is not None] for job in jobs]
        lengths = {"max_input_length": 0, "min_decoding_length": least, "max_decoding_length": budget}
        results = self.model.translate_batch(prompts, openings, **options, **ending, **lengths)
        beams = (zip(result.hypotheses, result.scores, strict=True) for result in results)
        return [[([self.numbers[piece] for piece in pieces], score) for pieces, score in own] for own in beams]

    def _hypothesis(self, best: Beam, *others: Beam) -> Hypothesis:
        tokens, score = best
        end = tokens[-1] if tokens[-1] in self.end_tokens else None
        return Hypothesis(tokens if end is None else tokens[:-1], end, score, tuple(map(self._hypothesis, others)))


def _batches(
    jobs: Sequence[Job], numbers: Iterable[int], shared: Callable[[Job], Hashable], size: int
) -> Iterator[list[int]]:
    groups = defaultdict(list)
    for number in sorted(numbers, key=lambda number: -len(jobs[number].prompt)):
        groups[shared(jobs[number])].append(number)
    return (group[start : start + size] for group in groups.values() for start in range(0, len(group), size))
