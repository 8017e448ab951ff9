"""Which language a text is in, by a fastText model, whatever codes that model uses as labels."""

import logging
import random
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean
from typing import Self

from langcodes.data_dicts import MACROLANGUAGES

from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.files import atomic
from llama_recipes_ext.languages.codes import (
    find_language,
    has_letters,
    language_name,
    language_script,
    parse_language,
    without_region,
)
from llama_recipes_ext.languages.fasttext_file import check_whole
from llama_recipes_ext.languages.scripts import in_wrong_script

logger = logging.getLogger(__name__)
_FLOOR = 1e-5  # fastText lists no label below this probability
PREFIX = "__label__"
# lid.176 is labelled with Wikipedia's subdomains, and these three mean something else in ISO 639.
WIKIPEDIA_CODES = {"als": "gsw", "bh": "bho", "no": "nb"}
# Its Serbo-Croatian label takes text from all three standard varieties.
UMBRELLAS = {"sh": ("bs", "hr", "sr")}
# Test sets name a standard variety where models name the language.
SAME_LANGUAGE = {"nb": "no", "pbt": "ps", "prs": "fa", "quy": "qu"}
# One thread makes training repeatable. The table is 3 MB. No word is frequent enough to be stored, so the file, which
# travels with a run, holds none of the corpus's text.
TRAINING = {"minn": 2, "maxn": 5, "dim": 16, "bucket": 50_000, "lr": 0.5, "thread": 1, "verbose": 0, "minCount": 2**30}
_EXAMPLES = 100_000  # that training sees, within the bounds on its epochs


class LanguageIdentifier:
    def __init__(self, path: Path) -> None:
        import fasttext

        check_whole(path)
        self.name = path.name
        self._model = fasttext.load_model(str(path))
        self._codes = {label.removeprefix(PREFIX): _code(label.removeprefix(PREFIX)) for label in self._model.labels}
        if not any(self._codes.values()):
            raise XConstError(f"{path} does not identify languages: its labels are not language codes.")
        self._accepted: dict[str, set[str]] = {}
        self._unknown: set[str] = set()
        self.rivals = len(self._codes) - 1

    @classmethod
    def train(cls, labelled: Iterable[tuple[str, str]], path: Path, any_script: Collection[str] = ()) -> Self:
        """Train a small model on (language, text) rows and save it. The same rows, in any order, give the same file."""
        import fasttext

        label = cache(lambda code: code if code in any_script else _label(code))
        rows = sorted(f"{PREFIX}{label(code)} {plain_line(text)}\n" for code, text in labelled if has_letters(text))
        if len({row.partition(" ")[0] for row in rows}) < 2:
            raise XConstError("A language identifier needs text in at least two languages to train on.")
        random.Random(0).shuffle(rows)
        epochs = min(max(_EXAMPLES // len(rows), 8), 50)
        with tempfile.TemporaryDirectory() as scratch, atomic(path) as partial:
            examples = Path(scratch, "examples.txt")
            examples.write_text("".join(rows), encoding="utf-8")
            fasttext.train_supervised(str(examples), epoch=epochs, **TRAINING).save_model(str(partial))
        return cls(path)

    @classmethod
    def train_evenly(cls, sentences: Mapping[str, Sequence[str]], path: Path) -> Self:
        """A language with fewer sentences has them repeated, or the model would lean away from it."""
        most = max(map(len, sentences.values()))
        rows = ((language, text) for language, texts in sentences.items() for text in islice(cycle(texts), most))
        # Such as Serbian, which many corpora write in Latin letters.
        mixed = [
            code for code, texts in sentences.items() if fmean(in_wrong_script(text, code) for text in texts) > 0.05
        ]
        return cls.train(rows, path, [code for code in mixed if code.isalpha()])

    def identify(self, texts: Iterable[str]) -> list[str | None]:
        """Each text's language code. None for a text without letters, which fastText would call English."""
        return [label and (self._codes[label] or label) for label in self._predict(texts)]

    def knows(self, code: str) -> bool:
        return bool(self._labels_for(code))

    def knows_script(self, code: str) -> bool:
        """Whether the model's label for the language stands for one script only."""
        return self.knows(code) and not any(map(str.isalpha, self._labels_for(code)))

    def is_in(self, texts: Iterable[str], code: str) -> list[bool]:
        """Whether each text is in that language. All are False for a language that the model does not know."""
        accepted = self._labels_for(code)
        return [label in accepted for label in self._predict(texts)]

    def rivals_to(self, max_odds: float, texts: list[str], code: str) -> list[str | None]:
        """For each text in which another language is clearly more likely than `code`, that language.

        lid.176's first guess is often a neighbour (Croatian for Bosnian), but then the truth is seldom far behind.
        """
        code = without_region(code)
        if not self.knows(code):
            if code not in self._unknown:
                self._unknown.add(code)
                logger.warning("%s does not know %s, so that language is not checked.", self.name, language_name(code))
            return [None] * len(texts)
        guesses = self.identify(texts)
        doubtful = [text for text, guess in zip(texts, guesses, strict=True) if guess not in (code, None)]
        odds = dict(zip(doubtful, self._odds_against(doubtful, code), strict=True))
        return [
            f"looks like {guess}" if odds.get(text, 0) > max_odds else None
            for text, guess in zip(texts, guesses, strict=True)
        ]

    def likeliest(self, text: str, codes: Sequence[str]) -> tuple[str, float]:
        """One of `codes` and its probability. A text without letters gets the first, with probability 0."""
        if not has_letters(text):
            return codes[0], 0.0
        (labels,), (chances,) = self._model.predict([plain_line(text)], k=-1)
        by_label = {label.removeprefix(PREFIX): float(chance) for label, chance in zip(labels, chances, strict=True)}
        support = {code: sum(by_label.get(label, 0.0) for label in self._labels_for(code)) for code in codes}
        best = max(support, key=support.__getitem__)
        return best, min(support[best], 1.0)

    def _odds_against(self, texts: Sequence[str], code: str) -> list[float]:
        # The model calls most Cantonese Chinese, and most Egyptian Arabic Arabic.
        own = self._labels_for(code) | self._labels_for(MACROLANGUAGES.get(code.partition("_")[0], code))
        rankings = self._model.predict([plain_line(text) for text in texts], k=-1, threshold=_FLOOR)
        odds = []
        for labels, chances in zip(*rankings, strict=True):
            support = sum(p for label, p in zip(labels, chances, strict=True) if label.removeprefix(PREFIX) in own)
            odds.append(float(chances[0] / max(support, _FLOOR)))
        return odds

    def _predict(self, texts: Iterable[str]) -> list[str | None]:
        texts = list(texts)
        guesses, _ = self._model.predict([plain_line(text) for text in texts])
        return [
            guess[0].removeprefix(PREFIX) if guess and has_letters(text) else None
            for text, guess in zip(texts, guesses, strict=True)
        ]

    def _labels_for(self, code: str) -> set[str]:
        """The label of this language and script, or else one that names the language alone, as lid.176's `zh` does."""
        if code not in self._accepted:
            language, script = _family(code), language_script(code)
            own = {label: other for label, other in self._codes.items() if other and _family(other) == language}
            exact = {label for label, other in own.items() if language_script(other) == script}
            umbrellas = {label for label in self._codes if language in UMBRELLAS.get(label, ())}
            self._accepted[code] = (exact or {label for label in own if label.isalpha()}) | umbrellas
        return self._accepted[code]


def _code(label: str) -> str | None:
    return None if label in UMBRELLAS else find_language(WIKIPEDIA_CODES.get(label, label))


def _label(code: str) -> str:
    """With its script, so that the model claims to know no other."""
    code = parse_language(code)
    return f"{code.partition('_')[0]}_{language_script(code)}"


def _family(code: str) -> str:
    language = code.partition("_")[0]
    return SAME_LANGUAGE.get(language, language)


def plain_line(text: str) -> str:
    """fastText raises on a newline, stops reading at `</s>`, and takes a word that starts with PREFIX for a label."""
    return text.replace("\n", " ").replace("</s>", " ").replace(PREFIX, " ")
