"""Every command: its settings and its workflow. Both are imported only when they are asked for."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any, NamedTuple


class Command(NamedTuple):
    settings_at: str  # in config
    workflow_at: str  # in workflows
    summary: str

    @property
    def settings(self) -> Any:
        return resolve_name(f"llama_recipes_ext.config.{self.settings_at}Settings")

    @property
    def workflow(self) -> Callable[[Any], object]:
        return resolve_name(f"llama_recipes_ext.workflows.{self.workflow_at}")


COMMANDS = {
    "finetune": Command("training:Finetune", "finetune.command:finetune", "train a model with XConST"),
    "translate": Command("translation:Translate", "translate.command:translate", "translate a file or standard input"),
    "evaluate": Command("scoring:Evaluate", "evaluate.command:evaluate", "translate a test set and score the result"),
    "score": Command("scoring:Score", "score.command:score", "score translations that already exist"),
    "sweep": Command("experiments:Sweep", "sweep.command:sweep", "train and evaluate a recipe's grid; its tables"),
    "compare": Command("analysis:Compare", "compare.command:compare", "test differences between systems; HTML report"),
    "visualize": Command("analysis:Visualize", "visualize.command:visualize", "plot how a model represents languages"),
    "specialize": Command("two_stage:Specialize", "specialize.command:specialize", "finetune a model per target"),
    "distill": Command("two_stage:Distill", "distill.command:distill", "train a student on a teacher's translations"),
    "export": Command("export:Export", "export.command:export", "write a merged Hugging Face or a CTranslate2 model"),
    "serve": Command("translation:Serve", "serve:serve", "serve a model over the LibreTranslate API"),
    "data stats": Command("data:Stats", "data.stats:stats", "count and check a corpus"),
    "data clean": Command("data:Clean", "data.clean:clean", "filter a corpus"),
    "data multiway": Command("multiway:Multiway", "multiway.command:multiway", "X-Y pairs from English-centric ones"),
    "data fetch": Command("data:Fetch", "data.fetch:fetch", "download the paper's data or an OPUS corpus"),
    "setup-comet": Command("scoring:CometSetup", "setup_comet:setup_comet", "install COMET in its own environment"),
    "demo": Command("experiments:Demo", "demo:demo", "train a small model with and without XConST, and compare"),
}
