"""Pairs a second of an encoder-decoder's training step, against transformers' own pass on length-sorted batches.

python -m benchmarks.encoder_decoder_training --architecture 6E2D --model_width 256 --data_path FILE [finetune's flags]
"""

import sys
from collections.abc import Callable
from statistics import median

import torch
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForSeq2SeqLM

from benchmarks.timing import at_best_batch_size, seconds
from llama_recipes_ext.config.command_line import parse_flags
from llama_recipes_ext.config.training import FinetuneSettings
from llama_recipes_ext.data.reading.corpus import Corpus
from llama_recipes_ext.data.tokens.encoders import EncodedPair
from llama_recipes_ext.data.tokens.for_model import text_encoder
from llama_recipes_ext.data.tokens.splits import load_splits
from llama_recipes_ext.data.tokens.vocabulary import vocabulary_folder
from llama_recipes_ext.modeling import attention, loading
from llama_recipes_ext.modeling.devices import hardware
from llama_recipes_ext.training.assembly import assemble
from llama_recipes_ext.training.batching.steps import StepOrder
from llama_recipes_ext.training.distributed.ranks import Ranks
from llama_recipes_ext.training.optimizer import make_optimizer
from llama_recipes_ext.training.stepper import Stepper
from llama_recipes_ext.workflows.finetune.preflight import Preflight, preflight

REPEATS = 3


def stock_step(settings: FinetuneSettings, job: Preflight, device: torch.device) -> Callable[..., None]:
    model = AutoModelForSeq2SeqLM.from_config(job.config, dtype=torch.float32).to(device).train()
    optimizer, pad = make_optimizer(model.parameters(), settings), job.config.pad_token_id

    def padded(lines: list[list[int]], filler: int) -> torch.Tensor:
        return pad_sequence([torch.tensor(line) for line in lines], True, filler).to(device)

    def log_probs(sources: list[list[int]], targets: list[list[int]]) -> torch.Tensor:
        inputs = padded(sources, pad)
        given = padded([[job.config.decoder_start_token_id, *target[:-1]] for target in targets], pad)
        with torch.autocast(device.type, torch.bfloat16, job.dtype == torch.bfloat16), attention.varying_shapes():
            logits = model(input_ids=inputs, attention_mask=inputs != pad, decoder_input_ids=given).logits
        return logits[given != pad].float().log_softmax(-1)

    def step(pairs: list[EncodedPair], size: int) -> None:
        pairs, total = sorted(pairs, key=lambda pair: pair.longest_view), sum(len(pair.target_ids) for pair in pairs)
        for batch in (pairs[start : start + size] for start in range(0, len(pairs), size)):
            targets = [pair.target_ids for pair in batch]
            source = log_probs([pair.prompt_ids for pair in batch], targets)
            labels = torch.tensor([token for target in targets for token in target], device=device)
            loss = functional.nll_loss(source, labels, reduction="sum")
            if alpha := settings.xconst_alpha:
                copy = log_probs([pair.copy_prompt_ids for pair in batch], targets)
                loss = loss + alpha * functional.kl_div(copy, source, log_target=True, reduction="sum")
            (loss / total).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()

    return step


def main(settings: FinetuneSettings) -> None:
    ranks, size = Ranks(hardware.pick_device()), settings.step_size(1)
    job = preflight(settings, ranks)
    tokenizer = loading.load_tokenizer(str(vocabulary_folder(Corpus(settings), settings.vocab_size)))
    job.config.vocab_size = len(tokenizer)
    data, _ = load_splits(settings, text_encoder(tokenizer, job.config))
    schedule = StepOrder(len(data), size, REPEATS, 0, settings.seed)
    steps = [[data[index] for index in schedule.members(step + 1)] for step in range(REPEATS)]

    def rate(work: Callable[[list[EncodedPair]], object], repeat: int) -> float:
        return len(steps[repeat]) / seconds(lambda: work(steps[repeat]))

    stock = stock_step(settings, job, ranks.device)
    stock(steps[0][:8], 8)
    theirs, note = at_best_batch_size(
        lambda batch, repeat: rate(lambda pairs: stock(pairs, batch), repeat), [16, 32, 64], REPEATS
    )
    stepper = Stepper(assemble(settings, job.config, job.plan, ranks, job.dtype), settings, job.plan, ranks)
    stepper.train(steps[0][:8], 0, 1e-4, bool)
    ours = [rate(lambda pairs: stepper.train(pairs, 1, 1e-4, bool), repeat) for repeat in range(REPEATS)]
    print(f"{len(tokenizer):,} pieces; the median of {REPEATS} steps of {size} pairs")
    print(f"transformers, padded: {median(theirs):.1f} pairs/s at {note}\nXConST: {median(ours):.1f} pairs/s")


if __name__ == "__main__":
    main(parse_flags(FinetuneSettings, sys.argv[1:]))
