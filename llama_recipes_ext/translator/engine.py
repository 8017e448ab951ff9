"""A loaded model that answers requests."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import torch

from llama_recipes_ext import prompts
from llama_recipes_ext.artifacts import runs
from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.config.translation import DecodingSettings, LoadSettings
from llama_recipes_ext.data.reading.corpus import one_line
from llama_recipes_ext.data.tokens.encoders import TextEncoder, text_encoder
from llama_recipes_ext.decoding.beams import Hypothesis, Job
from llama_recipes_ext.decoding.constraints.constraint import Constraint
from llama_recipes_ext.decoding.constraints.demands import Demands
from llama_recipes_ext.decoding.decoder import Decoder, cache_memory
from llama_recipes_ext.decoding.steering import Pull, Steering, free_repeats
from llama_recipes_ext.documents.skeleton import Skeleton
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import language_script, without_region
from llama_recipes_ext.modeling.devices import hardware
from llama_recipes_ext.modeling.devices.triton_support import has_triton
from llama_recipes_ext.modeling.limits import context_limit, end_tokens
from llama_recipes_ext.translator.guard.token_counts import TokenCounts
from llama_recipes_ext.translator.opening import open_model
from llama_recipes_ext.translator.requests import More, Request, TooLong, Translation, as_line


class JobDecoder(Protocol):
    model: Any
    config: Any  # the model's, from transformers
    end_tokens: Sequence[int]

    def decode(
        self, jobs: Sequence[Job], beam_size: int, batch_size: int | None, more: Callable[[], Sequence[Job]]
    ) -> Iterator[tuple[int, Hypothesis]]: ...

    def release(self) -> None:
        """Free what is kept between searches."""


class Engine:
    def __init__(self, decoder: JobDecoder, encoder: TextEncoder, prompt_type: str, counts: Path | None = None) -> None:
        self.decoder, self.encoder, self.prompt_type = decoder, encoder, prompt_type
        self._pulls = _pulls(TokenCounts.read(counts)) if counts else {}
        self._end_tokens = frozenset(decoder.end_tokens)
        self.limit = context_limit(decoder.config) or 2**15

    @classmethod
    def load(cls, source: ModelSource, settings: LoadSettings, device_name: str | None) -> "Engine":
        device = hardware.pick_device(device_name)
        if device.type == "cuda":
            torch.cuda.set_device(device)  # or every worker would also open a context on the first GPU
        model, tokenizer, dtype, most_cache = open_model(source, settings, device)
        encoder = text_encoder(tokenizer, model.config)
        memory = int(min(cache_memory(device), most_cache))
        graphs = device.type == "cuda" and not settings.quantization
        decoder = Decoder(model, stop_tokens(model, encoder), dtype, memory, graphs, has_triton(device))
        return cls(decoder, encoder, source.prompt_type, source.guard_file(runs.GUARD_TOKENS))

    def check(self, requests: Sequence[Request], settings: DecodingSettings) -> None:
        self.jobs(requests, settings)

    def answer(
        self, requests: Sequence[Request], settings: DecodingSettings, more: More = tuple
    ) -> Iterator[tuple[int, Translation]]:
        def latecomers() -> list[Job]:
            new_jobs = self.jobs(new, settings) if (new := more()) else []
            readable.extend(self.encoder.knows(job.prompt) for job in new_jobs)
            return new_jobs

        jobs = self.jobs(requests, settings)
        readable = [self.encoder.knows(job.prompt) for job in jobs]
        for index, hypothesis in self.decoder.decode(jobs, settings.beam_size, settings.batch_size, latecomers):
            best, *others = (self._translation(beam, readable[index]) for beam in (hypothesis, *hypothesis.runners_up))
            yield index, replace(best, runners_up=tuple(others))

    def release(self) -> None:
        self.decoder.release()

    def jobs(self, requests: Sequence[Request], settings: DecodingSettings) -> list[Job]:
        for request in requests:
            request.check_size()
        if settings.prompt_type and self.decoder.config.is_encoder_decoder:
            raise XConstError("--prompt_type does not apply to an encoder-decoder model, which takes no prompt.")
        template = prompts.decoding_template(settings.prompt_type or self.prompt_type)
        # The answer ends at its first line break, so the question must have none.
        items = [(template, request.direction, one_line(request.text)) for request in requests]
        encoded = self.encoder.prompts(items)
        sources = self.encoder.sentences([text for *_, text in items])
        return [self._job(*each, settings.max_new_tokens) for each in zip(requests, encoded, sources, strict=True)]

    def _translation(self, beam: Hypothesis, is_readable: bool) -> Translation:
        (text,) = self.encoder.decode([beam.tokens])
        if beam.end in self.encoder.line_breaks:  # such a token may hold the last full stop too
            text = self.encoder.decode([[*beam.tokens, beam.end]])[0].partition("\n")[0]
        if not (is_readable and self.encoder.knows(beam.tokens)):
            return Translation(as_line(text), "unknown", beam.score)
        return Translation(as_line(text), None if beam.ended else "cut", beam.score)

    def _job(self, request: Request, prompt: list[int], source: list[int], max_new_tokens: int | None) -> Job:
        # Tokenizers spend several times more tokens on scripts other than Latin.
        growth = 3 if language_script(request.direction.tgt) == "Latn" else 8
        budget = request.length or max_new_tokens or 32 + growth * len(source)
        forced = self.encoder.forced_ids(request.direction)
        room = self.limit - len(forced if self.decoder.config.is_encoder_decoder else prompt)
        if len(prompt) > self.limit or room < max(min(budget, len(source)), 1):
            raise TooLong(
                f"{request.place}: {len(source):,} tokens leave no room for a translation within the model's limit "
                f"of {self.limit:,}. Split it into shorter lines."
            )
        shown = self._examples(request)
        if shown and len(shown) + budget <= room:
            start = self.encoder.start_ids
            prompt, room = [*start, *shown, *prompt[len(start) :]], room - len(shown)
        constraint = self._constraint(request) if request.constrained else None
        budget += constraint.start.standing.tokens_owed if constraint else 0
        budget, exact = min(budget, room), request.length is not None
        pull = self._pulls.get(without_region(request.direction.tgt))
        steering = Steering(pull, free_repeats(source)) if request.steered else None
        if forced:
            return Job(prompt, budget + 1, exact, steering, first=forced[0], constraint=constraint)
        return Job(
            prompt, budget, exact, steering, may_be_empty=self.decoder.config.is_encoder_decoder, constraint=constraint
        )

    def _examples(self, request: Request) -> list[int]:
        if not request.examples or self.decoder.config.is_encoder_decoder:
            return []
        return self.encoder.sentences([prompts.shown(request.examples, request.direction)])[0]

    def _constraint(self, request: Request) -> Constraint:
        demands = Demands(Skeleton(request.text, request.barred), request.terms)
        return Constraint(demands, self.encoder.spelling, self._end_tokens)


def stop_tokens(model: Any, encoder: TextEncoder) -> list[int]:
    """A model that was never tuned to stop ends its translation with a line break, and then writes on."""
    ends = dict.fromkeys([*end_tokens(model, encoder.end_id), *encoder.line_breaks])
    return [token for token in ends if token < model.config.get_text_config().vocab_size]


def _pulls(counts: TokenCounts) -> dict[str, Pull]:
    frequencies = counts.frequencies()
    return {language: Pull(frequencies, column) for column, language in enumerate(counts.languages)}
