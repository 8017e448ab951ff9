"""A loaded model that answers requests."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import torch

from llama_recipes_ext import prompts
from llama_recipes_ext.artifacts import runs
from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.config.translation import DecodingSettings, LoadSettings
from llama_recipes_ext.data.reading.corpus import one_line
from llama_recipes_ext.data.tokens.encoders import TextEncoder
from llama_recipes_ext.data.tokens.for_model import text_encoder
from llama_recipes_ext.decoding.beams import Hypothesis, Job
from llama_recipes_ext.decoding.constraints.constraint import Constraint
from llama_recipes_ext.decoding.constraints.demands import Demands
from llama_recipes_ext.decoding.decoder import Decoder, cache_memory
from llama_recipes_ext.decoding.steering import Pull, Steering, free_repeats
from llama_recipes_ext.documents.skeleton import Skeleton
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import without_region
from llama_recipes_ext.modeling.devices import hardware
from llama_recipes_ext.modeling.devices.triton_support import has_triton
from llama_recipes_ext.modeling.limits import decoding_limit, end_tokens
from llama_recipes_ext.prompts import Template
from llama_recipes_ext.translator.guard.token_counts import TokenCounts
from llama_recipes_ext.translator.opening import open_model
from llama_recipes_ext.translator.requests import More, Request, Translation, as_line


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
        self._own_ends, self._end_tokens = list(decoder.end_tokens), frozenset(decoder.end_tokens)
        self.limit = decoding_limit(decoder.config)

    @classmethod
    def load(cls, source: ModelSource, settings: LoadSettings, device_name: str | None) -> "Engine":
        device = hardware.pick_device(device_name)
        if device.type == "cuda":
            torch.cuda.set_device(device)  # or every worker would also open a context on the first GPU
        model, tokenizer, dtype, most_cache = open_model(source, settings, device)
        encoder = text_encoder(tokenizer, model.config)
        memory = int(min(cache_memory(device), most_cache))
        graphs = device.type == "cuda" and not settings.quantization
        decoder = Decoder(
            model, stop_tokens(model, encoder, source.prompt_type), dtype, memory, graphs, has_triton(device)
        )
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

        self._end_as(settings.prompt_type or self.prompt_type)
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
        requests = [request.with_hints(not self.decoder.config.is_encoder_decoder) for request in requests]
        # The answer ends at its first line break, so the question must have none.
        items = [(template, request.direction, one_line(request.text)) for request in requests]
        encoded = self.encoder.prompts(items)
        sources = self.encoder.sentences([text for *_, text in items])
        every = zip(requests, encoded, sources, strict=True)
        return [self._job(*each, template, settings.max_new_tokens) for each in every]

    def _end_as(self, prompt_type: str) -> None:
        """Under a prompt other than the model's own, a chat template brings its end of turn."""
        taught = self.encoder.ends(prompt_type) if prompt_type != self.prompt_type else []
        taught = _writable(taught, self.decoder.config)
        ends = [*{token for token in taught if token not in self._own_ends}, *self._own_ends]
        if ends != list(self.decoder.end_tokens):
            self.decoder.end_tokens, self._end_tokens = ends, frozenset(ends)

    def _translation(self, beam: Hypothesis, is_readable: bool) -> Translation:
        (text,) = self.encoder.decode([beam.tokens])
        if beam.end in self.encoder.line_breaks:  # such a token may hold the last full stop too
            text = self.encoder.decode([[*beam.tokens, beam.end]])[0].partition("\n")[0]
        if not (is_readable and self.encoder.knows(beam.tokens)):
            return Translation(as_line(text), "unknown", beam.score)
        return Translation(as_line(text), None if beam.ended else "cut", beam.score)

    def _job(
        self, request: Request, prompt: list[int], source: list[int], template: Template, max_new_tokens: int | None
    ) -> Job:
        forced = self.encoder.forced_ids(request.direction)
        taken = len(forced if self.decoder.config.is_encoder_decoder else prompt)
        room = self.limit - taken if len(prompt) <= self.limit else 0
        budget = request.budget_within(room, self.limit, len(source), max_new_tokens)
        shown = self._examples(request)
        if shown and len(shown) + budget <= room:
            place = self.encoder.place_for_examples(prompt, template)
            prompt, room = [*prompt[:place], *shown, *prompt[place:]], room - len(shown)
        constraint = self._constraint(request) if request.constrained else None
        budget += constraint.start.standing.tokens_owed if constraint else 0
        budget, exact = min(budget, room), request.length is not None
        pull = self._pulls.get(without_region(request.direction.tgt))
        steering = Steering(pull, free_repeats(source)) if request.steered else None
        if self.encoder.forced_start:
            return Job(prompt, budget, exact, steering, start=forced[0], constraint=constraint)
        if forced:
            return Job(prompt, budget + 1, exact, steering, first=forced[0], constraint=constraint)
        return Job(
            prompt, budget, exact, steering, may_be_empty=self.decoder.config.is_encoder_decoder, constraint=constraint
        )

    def _examples(self, request: Request) -> list[int]:
        if not request.examples:
            return []
        return self.encoder.sentences([prompts.shown(request.examples, request.direction)])[0]

    def _constraint(self, request: Request) -> Constraint:
        demands = Demands(Skeleton(request.text, request.barred), request.terms)
        return Constraint(demands, self.encoder.spelling, self._end_tokens)


def stop_tokens(model: Any, encoder: TextEncoder, prompt_type: str) -> list[int]:
    """A model that was never tuned to stop ends its translation with a line break, and then writes on."""
    ends = dict.fromkeys([*end_tokens(model, encoder.ends(prompt_type)), *encoder.line_breaks])
    return _writable(ends, model.config)


def _writable(tokens: Iterable[int], config: Any) -> list[int]:
    """A tokenizer may have tokens that the model lacks."""
    return [token for token in tokens if token < config.get_text_config().vocab_size]


def _pulls(counts: TokenCounts) -> dict[str, Pull]:
    frequencies = counts.frequencies()
    return {language: Pull(frequencies, column) for column, language in enumerate(counts.languages)}
