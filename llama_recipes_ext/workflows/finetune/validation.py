"""Validation during training: the held-out loss, and optionally how a sample translates."""

import logging
from collections.abc import Sequence
from functools import partial
from statistics import fmean

import torch

from llama_recipes_ext.config.translation import DecodingSettings
from llama_recipes_ext.data.fetching import datasets
from llama_recipes_ext.data.reading.corpus import Pair
from llama_recipes_ext.decoding.decoder import Decoder, cache_memory
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.identification import LanguageIdentifier
from llama_recipes_ext.training.distributed.ranks import Ranks
from llama_recipes_ext.training.distributed.sharding import gathered_root
from llama_recipes_ext.training.stepper import Stepper
from llama_recipes_ext.translator.engine import Engine, stop_tokens
from llama_recipes_ext.translator.requests import Request, Translation, translate_all
from llama_recipes_ext.workflows.finetune.run_folder import PlannedRun

logger = logging.getLogger(__name__)


class Validator:
    def __init__(self, job: PlannedRun, ranks: Ranks) -> None:
        settings, data = job.settings, job.validation
        self.held_out, self._any_pair = data, job.training[0]
        self.data = data.spread(settings.validation_size(ranks.size, len(data)))
        self.sample = data.spread(settings.validation_samples).texts()
        self.encoder, self.prompt_type = job.encoder, settings.prompt_name
        self.identifier = None
        try:
            self.identifier = LanguageIdentifier(settings.lid_model or datasets.fetch("lid")) if self.sample else None
        except XConstError as error:
            if settings.lid_model:
                raise
            logger.warning(f"Validation will not report an off-target rate. {error}")

    @torch.compiler.set_stance("force_eager")  # too brief to earn back a compilation
    def __call__(self, stepper: Stepper) -> dict[str, float]:
        if not self.data:
            return {}
        result = stepper.validate(list(self.data))
        figures = {"loss": result.loss, "ce": result.ce, "kl": result.kl}
        try:
            figures |= self._translation_figures(stepper) if self.sample else {}
        except XConstError as error:  # a failed validation must not cost the model
            logger.warning(f"The validation sample was not translated. {error}")
        logger.info("validation: " + ", ".join(f"{name} {value:.3f}" for name, value in figures.items()))
        return {f"validation_{name}": value for name, value in figures.items()}

    def _translation_figures(self, stepper: Stepper) -> dict[str, float]:
        from sacrebleu import CHRF

        outputs = [translation.text for translation in self.translate(stepper, self.sample)]
        figures = {"chrf": CHRF().corpus_score(outputs, [[pair.target for pair in self.sample]]).score}
        if identifier := self.identifier:
            targets = (pair.direction.tgt for pair in self.sample)
            known = [(text, code) for text, code in zip(outputs, targets, strict=True) if identifier.knows(code)]
            wrong = [not identifier.is_in([text], code)[0] for text, code in known]
            figures |= {"off_target": 100 * fmean(wrong)} if wrong else {}
        return figures

    @torch.compiler.set_stance("force_eager")
    def translate(self, stepper: Stepper, pairs: Sequence[Pair], prompt_type: str = "") -> list[Translation]:
        """Greedily. Every rank decodes the same sentences in the same batches, as sharded layers require."""
        objective, ranks = stepper.objective, stepper.ranks
        model, memory = objective.language_model, ranks.least(cache_memory(ranks.device) // 2)
        requests = [Request(pair.source, pair.direction, "validation") for pair in pairs]
        prompt_type = prompt_type or self.prompt_type
        stepper.validate([self._any_pair])  # turns dropout off, and FSDP must meet its root before any layer
        with gathered_root(objective), objective.precision(ranks.device):
            ends = stop_tokens(model, self.encoder, prompt_type)
            decoder = Decoder(model, ends, objective.dtype, memory, graphs=False)
            answer = partial(Engine(decoder, self.encoder, prompt_type).answer, settings=DecodingSettings(beam_size=1))
            return translate_all(answer, requests)
