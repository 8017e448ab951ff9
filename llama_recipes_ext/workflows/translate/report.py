"""What `xconst translate` tells of its work: warnings, the review sheet and the summary line."""

import logging
from collections import Counter
from collections.abc import Sequence

from llama_recipes_ext.translator.requests import Request, Translation, warn_of_faults
from llama_recipes_ext.workflows.translate.review import Review

logger = logging.getLogger(__name__)


class Report:
    def __init__(self, review: Review | None) -> None:
        self._review = review
        self._counts: Counter[str] = Counter()

    def add(self, requests: Sequence[Request], translations: Sequence[Translation]) -> None:
        warn_of_faults(requests, translations)
        for request, translation in zip(requests, translations, strict=True):
            if request.text.strip():
                self._counts["segments"] += 1
                self._counts["remembered"] += translation.remembered
                self._counts["untranslated" if translation.untranslated else "flagged"] += bool(translation.fault)
                if self._review:
                    self._review.add(request, translation)

    def finish(self) -> None:
        if self._review:
            self._review.write()
        counts = self._counts
        logger.info(
            f"{counts['segments']:,} segment{'s' * (counts['segments'] != 1)}: {counts['remembered']:,} from memory, "
            f"{counts['flagged']:,} flagged, {counts['untranslated']:,} left untranslated."
        )
