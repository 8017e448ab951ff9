"""`finetuning.py` and `xconst finetune`."""

from llama_recipes_ext.config.training import FinetuneSettings
from llama_recipes_ext.workflows.finetune.run import Purpose, train


def finetune(settings: FinetuneSettings) -> None:
    if settings.multiway:
        from llama_recipes_ext.workflows.multiway.stages import train_in_two_stages

        train_in_two_stages(settings)
    else:
        train(settings, Purpose.RESULT)
