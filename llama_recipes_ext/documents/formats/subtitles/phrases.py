"""Cues cut at the ends of sentences, and the phrases that make one sentence."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from llama_recipes_ext.documents.formats.prose.passages import passages
from llama_recipes_ext.documents.formats.prose.tokens import Token, text_tokens
from llama_recipes_ext.documents.formats.subtitles.cues import Cue
from llama_recipes_ext.documents.formats.subtitles.markup import NESTING, cue_tokens
from llama_recipes_ext.documents.sentences import sentences

_LONGEST_PAUSE = 2.0  # seconds within a sentence
_MOST_CUES = 6  # for a sentence
_FULL_STOP = re.compile(r"""[.!?…。！？؟।۔]["'”’»」]? ?$""")
_OTHER_END = re.compile(r"[\])）:—–-]$")  # a sound, a speaker's name, an interruption
_NEW_BEGINNING = ("[", "(", "（")


@dataclass(frozen=True, slots=True)
class Phrase:
    """What one cue has of a sentence, without the tags around it."""

    tokens: Sequence[Token]
    text: str
    cue: Cue
    may_continue: bool  # what the cue before it began
    may_go_on: bool


def phrases_of(source: str, cues: Iterable[Cue], language: str) -> Iterator[Phrase]:
    last_voice = None
    for cue in cues:
        tokens = list(_with_sentences_apart(source, list(cue_tokens(source, cue.text)), language))
        voices = [token for token in tokens if source.startswith(("<v ", "<v."), token.start)]
        names = [source[slice(*voice.span)] for voice in voices]
        # A voice tag that is repeated brings no new speaker.
        ignored = voices[:1] if names[:1] == [last_voice] else []
        last_voice = names[-1] if names else None
        dividers = [token for token in tokens if _divides(source, token) and token not in ignored]
        for passage in passages(tokens):
            own = tokens[passage.places.start : passage.places.stop]
            text = "".join(token.text for token in own if token.kind in ("text", "space"))
            is_first = not dividers or dividers[0].start >= own[0].start
            is_last = not dividers or dividers[-1].end <= own[-1].end
            is_balanced = sum(NESTING.get(token.kind, 0) for token in own) == 0
            yield Phrase(own, text, cue, is_first and is_balanced, is_last and is_balanced)


def sentences_of(phrases: Iterable[Phrase]) -> Iterator[list[Phrase]]:
    """Without a full stop in sight, as in songs and automatic captions, each phrase is by itself."""
    chain: list[Phrase] = []
    for phrase in phrases:
        if chain and not _goes_on(chain[-1], phrase):
            yield from _whole_or_apart(chain)
            chain = []
        chain.append(phrase)
    yield from _whole_or_apart(chain)


def _whole_or_apart(chain: list[Phrase]) -> list[list[Phrase]]:
    is_sentence = 1 < len(chain) <= _MOST_CUES and _FULL_STOP.search(chain[-1].text[-3:])
    return [chain] if is_sentence else [[phrase] for phrase in chain]


def _goes_on(phrase: Phrase, following: Phrase) -> bool:
    if not (phrase.may_go_on and following.may_continue) or phrase.cue is following.cue:
        return False
    ending = phrase.text[-3:]
    if _FULL_STOP.search(ending) or _OTHER_END.search(ending) or following.text.startswith(_NEW_BEGINNING):
        return False
    is_caption = phrase.text.isupper() and not following.text.isupper()
    return not is_caption and phrase.cue.start < following.cue.start <= phrase.cue.end + _LONGEST_PAUSE


def _divides(source: str, token: Token) -> bool:
    return token.kind in ("text", "boundary") and not source.startswith("</v", token.start, token.end)


def _with_sentences_apart(source: str, tokens: list[Token], language: str) -> Iterator[Token]:
    """So that each stays in the cues in which it is spoken."""
    if not tokens:
        return
    shown = "".join(token.text if token.kind == "text" else " " * (token.end - token.start) for token in tokens)
    ends = [tokens[0].start + end for end in accumulate(map(len, sentences(shown, language)[:-1]))]
    for token in tokens:
        cuts = [end for end in ends if token.start <= end < token.end]
        if not cuts:
            yield token
        elif token.kind != "text":
            yield from (Token("boundary", token.start, token.start), token)
        else:
            yield from text_tokens(source, token.start, cuts[0])
            for start, end in pairwise([*cuts, token.end]):
                yield Token("boundary", start, start)
                yield from text_tokens(source, start, end)
