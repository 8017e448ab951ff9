"""`xconst demo`: the off-target problem and its remedy, on the model-written sample in the package."""

import logging
from collections.abc import Iterable
from itertools import permutations
from pathlib import Path

from llama_recipes_ext.artifacts.ownership import OutputFolder, Work
from llama_recipes_ext.config.analysis import CompareSettings
from llama_recipes_ext.config.experiments import DemoSettings
from llama_recipes_ext.config.scoring import EvaluateSettings
from llama_recipes_ext.config.training import FinetuneSettings, LoraSettings
from llama_recipes_ext.data.reading.testsets import hypothesis_path
from llama_recipes_ext.data.sample import sample_rows
from llama_recipes_ext.documents.lines import read_lines
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.languages.identification import LanguageIdentifier
from llama_recipes_ext.modeling.devices.hardware import release_memory
from llama_recipes_ext.reporting.formats import terminal_table
from llama_recipes_ext.reporting.tables import comparison
from llama_recipes_ext.scoring.report import Report
from llama_recipes_ext.workflows.compare.command import REPORT, write_comparison
from llama_recipes_ext.workflows.evaluate.command import translate_and_score
from llama_recipes_ext.workflows.finetune.run import train

logger = logging.getLogger(__name__)
_HELD_OUT = 40
_SHOWN = Direction("de", "fr")


def demo(settings: DemoSettings) -> None:
    rows, data = sample_rows(), settings.output_dir / "data"
    languages = list(rows[0])
    _write_data(OutputFolder(data, Work.CORPUS), rows)
    every = (Direction(*pair) for pair in permutations(languages, 2))
    english_centric = tuple(str(direction) for direction in every if direction.has_english)

    alphas = {"alpha 0": 0.0, f"XConST {settings.xconst_alpha}": settings.xconst_alpha}
    runs = {name: settings.output_dir / f"alpha-{alpha:g}" for name, alpha in alphas.items()}
    reports = {name: _train_and_test(settings, alphas[name], runs[name], data, english_centric) for name in runs}
    report = settings.output_dir / "report"
    systems = tuple(run / "evaluations" / "test" for run in runs.values())
    write_comparison(CompareSettings(systems=systems, labels=tuple(runs), output_dir=report))
    print(terminal_table(comparison(reports)))
    _show_examples(rows[: min(3, settings.limit)], runs)
    print("\nThe sentences are model-written and the runs are short: this shows the effect, not the paper's result.")
    print(f"Open the full report in a browser: {(report / REPORT).resolve()}")


def _write_data(output: OutputFolder, rows: list[dict[str, str]]) -> None:
    parts = {"test.tsv": rows[:_HELD_OUT], "train.tsv": rows[_HELD_OUT:]}
    with output.locked():
        output.write({name: "".join(map(_line, [rows[0], *map(dict.values, part)])) for name, part in parts.items()})
        LanguageIdentifier.train([each for row in parts["train.tsv"] for each in row.items()], output.claim("lid.bin"))


def _line(cells: Iterable[str]) -> str:
    return "\t".join(cells) + "\n"


def _train_and_test(settings: DemoSettings, alpha: float, run: Path, data: Path, directions: tuple[str, ...]) -> Report:
    logger.info(f"\nTraining with alpha {alpha:g} on {', '.join(directions)}")
    release_memory()  # the last model, so that a laptop holds only one at a time
    train(
        FinetuneSettings(
            model_name=settings.model_name,
            data_path=(str(data / "train.tsv"),),
            directions=directions,
            output_dir=run,
            xconst_alpha=alpha,
            prompt_type="t-dec",  # goes off target, and yet is learnt in a few steps
            use_peft=True,
            lora_config=LoraSettings(target_modules=("down_proj", "q_proj", "v_proj")),
            lr=1e-3,
            lr_schedule="linear",
            pairs_per_step=8,
            max_train_step=settings.max_train_step,
            run_validation=False,
        )
    )
    release_memory()
    return translate_and_score(
        EvaluateSettings(
            model=str(run),
            testset=str(data / "test.tsv"),
            limit=settings.limit,
            metrics=("bleu", "chrf", "off_target"),
            lid_model=data / "lid.bin",
            beam_size=1,
            pivot=None,
            output_dir=run / "evaluations" / "test",
            overwrite=True,
        )
    )


def _show_examples(rows: list[dict[str, str]], runs: dict[str, Path]) -> None:
    outputs = {
        name: list(read_lines(hypothesis_path(run / "evaluations" / "test", _SHOWN))) for name, run in runs.items()
    }
    print("\nGerman to French, which neither model trained on:")
    for number, row in enumerate(rows):
        versions = {"source": row[_SHOWN.src], "reference": row[_SHOWN.tgt]}
        versions |= {name: lines[number] for name, lines in outputs.items()}
        print("", *(f"  {name:<13}{text}" for name, text in versions.items()), sep="\n")
