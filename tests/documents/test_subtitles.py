import html
import re
from collections import Counter

import pytest
import srt
import webvtt
from hypothesis import given, settings
from hypothesis import strategies as st

from llama_recipes_ext.errors import XConstError
from tests.documents.prose import hostile_translations, is_allowed, letters, letters_after, opened, texts, translated


def subtitles(cues, format_name="srt"):
    """A cue a second. None is a second's silence."""
    if format_name == "srt":
        head, cue = "", "{0}\n00:00:{0:02},000 --> 00:00:{0:02},900\n{1}\n\n"
    else:
        head = "WEBVTT - kept\n\nSTYLE\n::cue { color: red }\n\nNOTE kept\n\n"
        cue = "id {0}\n00:{0:02}.000 --> 00:{0:02}.900 align:start\n{1}\n\n"
    return head + "".join(cue.format(number, text) for number, text in enumerate(cues, 1) if text is not None)


@pytest.mark.parametrize(
    ("cues", "expected"),
    [
        (["<i>I said that</i>\nwe would go."], ["<i>I said that</i> we would go."]),
        (["{\\an8}<i>I said that</i>\n<i>we would go.</i>"], ["I said that we would go."]),
        (
            ["Hello there. I told Mr.\nLee", "<i>that we</i>", "go now. Bye."],
            ["Hello there.", "I told Mr. Lee that we go now.", "Bye."],
        ),
        (["- Who\n<i>- Me and\nhim</i>", "-Oh. -Yes."], ["Who", "Me and him", "Oh.", "Yes."]),
        (["It is", None, None, None, "late."], ["It is", "late."]),
        (
            ["LONDON", "It rains", "[thunder]", "♪ la la ♪", "Stop."],
            ["LONDON", "It rains", "[thunder]", "la la", "Stop."],
        ),
        (["no stops", "at all"], ["no stops", "at all"]),
        (["1984", "", "It was\n\n-5 &amp; cold."], ["It was -5 &amp; cold."]),
    ],
)
def test_segments_of_srt(cues, expected):
    assert texts(subtitles(cues), "srt") == expected


@pytest.mark.parametrize(
    ("cues", "expected"),
    [
        (["<v Ann>Fish &amp;</v>", "<v Ann>chips.</v>"], ["Fish & chips."]),
        (["<v Ann>Fish and", "<v.loud Bo>Chips."], ["Fish and", "Chips."]),
        ([" \none<00:01.200><c> two</c><00:01.400><c> three</c>"], ["one two three"]),
        (["A <c.red>red</c> <ruby>word<rt>kept</rt></ruby>."], ["A <c>red</c> <ruby>word</ruby>."]),
    ],
)
def test_segments_of_webvtt(cues, expected):
    assert texts(subtitles(cues, "vtt"), "vtt") == expected


@pytest.mark.parametrize(
    ("format_name", "cues", "translation", "expected"),
    [
        ("srt", ["I told you that\nwe would go."], "Ich sagte, dass wir gehen.", ["Ich sagte,\ndass wir gehen."]),
        (
            "srt",
            ["- <i>One two</i>\n<i>six ten</i>", "and so on."],
            "aa bb cc dd ee ff.",
            ["- <i>aa bb</i>\n<i>cc dd</i>", "ee ff."],
        ),
        ("srt", ["Thank\nyou."], "Danke.", ["Danke."]),
        ("srt", ["If it rains", "we stay."], "如果下雨，我们就留下。", ["如果下雨，", "我们就留下。"]),
        ("srt", ["Is it you\nor me?"], "Toi ou moi ?", ["Toi ou\nmoi ?"]),
        ("srt", ["Text"], "a --> <b {\\i1} 1 < 2 &", ["a → ‹b ｛\\i1} 1 < 2 &"]),
        ("vtt", ["<v A>Text</v>"], "a --> <b &", ["<v A>a --&gt; &lt;b &amp;</v>"]),
        ("vtt", ["one<00:01.200><c> two</c>"], "eins zwei", ["eins<00:01.200><c> zwei</c>"]),
    ],
)
def test_a_translation_is_laid_out_like_its_source(format_name, cues, translation, expected):
    assert translated(subtitles(cues, format_name), format_name, translation) == subtitles(expected, format_name)


def test_each_cue_gets_a_word_and_whole_pairs_of_tags():
    (segment,) = opened(subtitles(["We <b>do</b>", "go."]), "srt").segments
    assert is_allowed(segment, "<b>Wir gehen</b> doch.")
    assert not is_allowed(segment, "<b>Wir gehen doch.</b>")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("\nJust a text\n", "line 2: subtitles begin with"),
        (subtitles(["A", "B"]).replace("2,000 -->", "2,000 ->"), "line 6: this is no timing"),
        (subtitles(["word " * 1000]), "line 3: .* 4,000 characters"),
    ],
    ids=["text", "timing", "length"],
)
def test_refusals_name_the_line(source, cause):
    with pytest.raises(XConstError, match=f"file.srt, {cause}"):
        opened(source, "srt")


WORDS = st.lists(st.sampled_from(["old", "old,", "Old.", "<b>old old</b>", "old<00:01.000>"]), min_size=1, max_size=3)
LINE = st.builds(str.format, st.sampled_from(["{}", "{}", "- {}", "<i>{}</i>", "<v K>{}</v>"]), WORDS.map(" ".join))
CUES = st.lists(st.lists(LINE, min_size=1, max_size=2).map("\n".join), min_size=1, max_size=4)
TAG = re.compile(r"</?[biv][^<>]*>|<00:01.000>")
SRT_LOOK_ALIKES = str.maketrans({"→": "-->", "‹": "<", "｛": "{", "＼": "\\"})


def as_a_library_reads(source, format_name):
    """The cues' numbers and times, their tags, and their characters."""
    if format_name == "srt":
        cues = [((cue.index, cue.start, cue.end), cue.content) for cue in srt.parse(source)]
    else:
        cues = [((cue.identifier, cue.start, cue.end), cue.raw_text) for cue in webvtt.from_string(source)]
    tags = Counter()
    shown = ""
    for _, text in cues:
        assert all(line.strip() for line in text.split("\n"))
        assert TAG.sub("", text).strip()
        own = Counter(TAG.findall(text))
        assert (own["<b>"], own["<i>"]) == (own["</b>"], own["</i>"])
        tags += own
        shown += TAG.sub(" ", text) + " "
    shown = shown.translate(SRT_LOOK_ALIKES) if format_name == "srt" else html.unescape(shown)
    return [head for head, _ in cues], tags, letters(shown)


@settings(max_examples=150)
@given(CUES, st.sampled_from(["srt", "vtt"]), st.sampled_from(["\n", "\r\n"]), st.integers())
def test_any_translation_stays_text_in_the_same_cues(cues, format_name, line_end, seed):
    source = subtitles(cues, format_name).replace("\n", line_end)
    document = opened(source, format_name)
    assert opened(source, format_name).write([None] * len(document.segments)) == source.encode()
    assert sum(segment.text.count("ld") for segment in document.segments) == source.count("ld")
    translations = hostile_translations(seed, document)
    heads, tags, shown = as_a_library_reads(source, format_name)
    written = document.write(translations).decode()
    assert as_a_library_reads(written, format_name) == (heads, tags, letters_after(shown, document, translations))
