"""Run by COMET's own Python as `worker.py CHECKPOINT BATCH_SIZE`, so it imports nothing from this package.

Each input line is a JSON list of [source, translation, reference or null]. It is answered by a line with a [score] for
each, or a [score, errors]. An empty list asks whether the model needs references. With no arguments it only
tries the import.
"""

import functools
import json
import os
import pickle
import re
import sys
import warnings
from typing import Any

# Sentence embeddings kept between requests: 400 MB for wmt22-comet-da.
MAX_EMBEDDINGS = 100_000
# Lightning's dictionary of settings, old and new. A checkpoint that holds one gets a plain dictionary instead.
SETTINGS_CLASSES = (
    "pytorch_lightning.utilities.parsing.AttributeDict",
    "lightning_fabric.utilities.data.AttributeDict",
)


def import_comet() -> Any:
    # comet wraps its cache keys in this private class, which Python 3.14 dropped. A tuple does the same.
    vars(functools).setdefault("_HashedSeq", tuple)
    import comet

    return comet


class Predictor:
    """comet's model without its Lightning trainer, which would take a torchrun or Slurm job's ranks for its own."""

    def __init__(self, checkpoint: str, batch_size: int) -> None:
        import torch

        comet = import_comet()
        # comet only warns when weights are missing, and then scores with random ones.
        warnings.filterwarnings("error", "Found keys that are in the model state dict but not in the checkpoint")
        with torch.serialization.safe_globals([(dict, name) for name in SETTINGS_CLASSES]):
            self.model = comet.load_from_checkpoint(checkpoint, reload_hparams=True).eval()
        self.batch_size = batch_size
        self.embeddings: dict[str, Any] = {}

    def judge(self, triples: list[list[str]]) -> list[list[Any]]:
        import torch
        from comet.models import RegressionMetric

        # Not before: until now the GPU may have belonged to the translation model.
        self.model.to("cuda" if torch.cuda.is_available() else "cpu")
        with torch.no_grad():
            if type(self.model) is RegressionMetric:
                return [[score] for score in self._from_embeddings(triples)]
            return [each for batch in self._batches(triples) for each in self._predict(batch)]

    def _from_embeddings(self, triples: list[list[str]]) -> list[float]:
        """This kind of model encodes each sentence alone, and directions share sentences: encode each just once."""
        import torch

        if len(self.embeddings) > MAX_EMBEDDINGS:
            self.embeddings.clear()
        new = {text for triple in triples for text in triple if text not in self.embeddings}
        lengths = {text: len(self.model.encoder.tokenizer.tokenize(text)) for text in new}
        for texts in self._batches(sorted(new, key=lambda text: (-lengths[text], text))):
            inputs = self.model.encoder.prepare_sample(texts).to(self.model.device)
            vectors = self.model.get_sentence_embedding(inputs["input_ids"], inputs["attention_mask"])
            self.embeddings.update(zip(texts, vectors.cpu(), strict=True))
        sides = (torch.stack([self.embeddings[text] for text in side]) for side in zip(*triples, strict=True))
        return list(self.model.estimate(*(side.to(self.model.device) for side in sides)).score.tolist())

    def _predict(self, triples: list[list[str]]) -> list[list[Any]]:
        samples = [{"src": src, "mt": mt} | ({} if ref is None else {"ref": ref}) for src, mt, ref in triples]
        batch = self.model.transfer_batch_to_device(self.model.prepare_for_inference(samples), self.model.device, 0)
        prediction = self.model.predict_step(batch)
        scores, spans = prediction["scores"].tolist(), prediction.get("metadata", {}).get("error_spans")
        if spans is None:
            return [[score] for score in scores]
        errors = ([[span["severity"], span["text"]] for span in own] for own in spans)
        return [list(each) for each in zip(scores, errors, strict=True)]

    def _batches(self, items: list[Any]) -> list[list[Any]]:
        return [items[start : start + self.batch_size] for start in range(0, len(items), self.batch_size)]


def serve(checkpoint: str, batch_size: int) -> None:
    # Whatever the libraries print must not land among the answers.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    predictor = Predictor(checkpoint, batch_size)
    for line in sys.stdin:
        triples = json.loads(line)
        answer = predictor.judge(triples) if triples else predictor.model.requires_references()
        print(json.dumps(answer, allow_nan=False), file=answers, flush=True)


def explain(error: Exception, checkpoint: str) -> str:
    """One line, which is all that the user is shown."""
    if isinstance(error, pickle.UnpicklingError):
        if named := re.search(r"GLOBAL ([\w.]+)", str(error)):
            return f"{checkpoint} holds {named[1]} besides weights and settings, so loading it could run code."
        return f"{checkpoint} is damaged, or is not a checkpoint. A Git LFS pointer in its place does this."
    if type(error).__name__ == "OutOfMemoryError":
        return "the GPU ran out of memory. Lower --comet_batch_size."
    return " ".join(f"{type(error).__name__} with {checkpoint}: {str(error)[:400]}".split())


if __name__ == "__main__":
    if not sys.argv[1:]:
        import_comet()
        sys.exit()
    try:
        serve(sys.argv[1], int(sys.argv[2]))
    except Exception as error:
        sys.exit("\n" + explain(error, sys.argv[1]))
