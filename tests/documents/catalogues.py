"""Stand-ins for a model, which keep a segment's codes as the pipeline does."""

import re
from pathlib import Path

from hypothesis import strategies as st

from llama_recipes_ext.config.translation import DOCUMENT_FORMATS
from llama_recipes_ext.documents.codes import text_and_codes
from llama_recipes_ext.documents.document import Order, Original
from llama_recipes_ext.documents.formats.registry import read_document
from llama_recipes_ext.documents.skeleton import Skeleton

AWKWARD = ['"', "'", "\\", "\\n", "&", "&amp;", "<", ">", "]]>", "-->", "%", "{", "}", "#", "|", "@", "$", "\x04", "\t"]
model_words = st.lists(
    st.tuples(
        st.sampled_from(["", "", *AWKWARD]),
        st.sampled_from(["ä", "語", "x\u2028y", "😀w"]),
        st.sampled_from(["", *AWKWARD]),
    ).map("".join),
    min_size=1,
    max_size=4,
)


def rewriting(words):
    """A model that writes the next of these words in place of each run of the source's."""
    supply = (words[number % len(words)] for number in range(10**9))
    return lambda text: outside_codes(text, lambda part: re.sub(r"\S(?:.*\S)?", lambda _: next(supply), part))


def shouting(text):
    return outside_codes(text, str.upper)


def outside_codes(text, change):
    return "".join(part if place % 2 else change(part) for place, part in enumerate(text_and_codes(text)))


def opened(name, content, tgt="de", earlier=None, src="en"):
    def original(data):
        return Original(Path(name), data if isinstance(data, bytes) else data.encode())

    ending = name.rpartition(".")[2]
    format_name = next(key for key, (_, endings) in DOCUMENT_FORMATS.items() if ending in endings.split())
    return read_document(
        original(content), format_name, Order(src, tgt, None if earlier is None else original(earlier))
    )


def checked(segment, translation):
    is_fit = translation is not None and Skeleton(segment.text).accepts(translation)
    return translation if is_fit and (segment.can_hold is None or segment.can_hold(translation)) else None


def written(document, model=shouting):
    return document.write([checked(segment, model(segment.text)) for segment in document.segments])


def translate(name, content, tgt="de", earlier=None, model=shouting, src="en"):
    return written(opened(name, content, tgt, earlier, src), model).decode()


def texts(name, content, tgt="de", earlier=None):
    return [segment.text for segment in opened(name, content, tgt, earlier).segments]
