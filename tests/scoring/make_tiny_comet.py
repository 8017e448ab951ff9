"""Run by COMET's Python: builds tiny checkpoints with random weights, and scores with comet's own `predict`."""

import json
import runpy
import sys
from fractions import Fraction
from pathlib import Path

import pytorch_lightning
import sentencepiece
import torch
import yaml
from transformers import XLMRobertaConfig, XLMRobertaTokenizerFast

WORKER = Path(__file__).parents[2] / "llama_recipes_ext/scoring/metrics/comet/worker.py"
comet = runpy.run_path(str(WORKER))["import_comet"]()

folder = Path(sys.argv[1])
text = {path.stem: path.read_text(encoding="utf-8").split("\n") for path in sorted(folder.glob("*.txt"))}

encoder = folder / "encoder"
encoder.mkdir()
with (encoder / "sentencepiece.bpe.model").open("wb") as file:
    lines = (line for lines in text.values() for line in lines)
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=lines, model_writer=file, vocab_size=80, minloglevel=2)
tokenizer = XLMRobertaTokenizerFast(vocab_file=str(encoder / "sentencepiece.bpe.model"))
tokenizer.save_pretrained(encoder)
shape = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
XLMRobertaConfig(vocab_size=len(tokenizer), max_position_embeddings=130, **shape).save_pretrained(encoder)


def save(name, model, weights=None, **extra):
    path = folder / name / "checkpoints" / "model.ckpt"
    path.parent.mkdir(parents=True, exist_ok=True)
    (folder / name / "hparams.yaml").write_text(yaml.safe_dump(dict(model.hparams)))
    checkpoint = {"state_dict": weights or model.state_dict(), "hyper_parameters": dict(model.hparams)}
    torch.save(checkpoint | {"pytorch-lightning_version": pytorch_lightning.__version__} | extra, path)
    return path


# The last translations are the empty one, one past the encoder's length, and a control token.
translations = [*text["en"], *text["fr"], *text["de"][::-1], "", "lang " * 300, "a </s> b", "eins\nzwei"]
triples = [(text["en"][index % 4], mt, text["de"][index % 4]) for index, mt in enumerate(translations)]
expected = {"triples": triples}
torch.manual_seed(0)
kinds = {
    "regression": comet.models.RegressionMetric,
    "referenceless": comet.models.ReferencelessRegression,
    "unified": comet.models.UnifiedMetric,
}
for name, kind in kinds.items():
    model = kind(pretrained_model=str(encoder), hidden_sizes=[8], layer_norm=True, load_pretrained_weights=False)
    samples = [{"src": src, "mt": mt, "ref": ref} for src, mt, ref in triples]
    expected[name] = comet.load_from_checkpoint(save(name, model)).predict(samples, gpus=0, progress_bar=False).scores
# Its own class of encoder differs from this one only in size.
options = {"encoder_model": "XLM-RoBERTa", "word_layer": 2, "hidden_sizes": [8], "load_pretrained_weights": False}
spans = comet.load_from_checkpoint(save("spans", comet.models.XCOMETMetric(pretrained_model=str(encoder), **options)))
found = spans.predict(samples[:12], gpus=0, progress_bar=False)
expected |= {"spans": found.scores, "errors": found.metadata.error_spans}
alone = [{"src": each["src"], "mt": each["mt"]} for each in samples[:12]]
expected["spans-alone"] = spans.predict(alone, gpus=0, progress_bar=False).scores
(folder / "expected.json").write_text(json.dumps(expected))

save("unified", model, hyper_parameters=model.hparams)  # Lightning's own dictionary class
save("moved-encoder", model, hyper_parameters=dict(model.hparams) | {"pretrained_model": "./nowhere"})
save("with-objects", model, note=Fraction(1, 3))
save("headless", model, {key: value for key, value in model.state_dict().items() if "estimator" not in key})
