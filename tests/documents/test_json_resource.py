import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyicumessageformat import Parser

from llama_recipes_ext.errors import XConstError
from tests.documents.catalogues import model_words, opened, rewriting, shouting, texts, translate

FILE = """ {
\t"$schema" : "schema",
\t"a\\u0041":{ "save":"@" , "list": [ "@", 1.50, null, [] ],
  "none": {  }, "sign": "\\u2026", "empty": "" }
}
"""


def loaded(value, tgt="de", name="a.json", earlier=None, model=shouting):
    return json.loads(translate(name, json.dumps(value), tgt, earlier and json.dumps(earlier), model))


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_only_the_texts_change(start, newline):
    content = FILE.replace("\n", newline)
    assert translate("a.json", start + content.replace("@", "sé\\n{n}")) == content.replace("@", "SÉ\\n{n}")
    untranslated = content.replace("@", "s\\u00e9")
    assert translate("a.json", untranslated, model=lambda text: None) == untranslated


def test_i18next_plurals_get_the_targets_keys():
    source = {"n_zero": "none", "n_one": "{{count}} file", "n_other": "{{count}} files", "kind_other": "other"}
    one, more, kept = "{{count}} FILE", "{{count}} FILES", ("kind_other", "OTHER")
    russian = [("n_zero", "NONE"), ("n_one", one), ("n_few", more), ("n_many", more), ("n_other", more), kept]
    assert list(loaded(source, "ru").items()) == russian
    assert list(loaded(source, "ja").items()) == [("n_zero", "NONE"), ("n_other", more), kept]
    assert loaded(source | {"n_one": "a file"}, "ru")["n_one"] == more  # it is also the form for 21
    assert loaded(source | {"n_one": "a file"})["n_one"] == "A FILE"
    assert list(loaded({"n": {"one": "%{count} a", "other": "%{count} b"}}, "cs")["n"]) == [
        "one",
        "few",
        "many",
        "other",
    ]


def test_added_keys_are_indented_as_their_neighbours():
    result = translate("a.json", json.dumps({"a": {"n_one": "a", "n_other": "b"}}, indent=4), "pl")
    assert result == json.dumps(json.loads(result), indent=4) and "n_few" in result


@pytest.mark.parametrize(
    ("source", "tgt", "expected"),
    [
        ("{n, plural, one {# a} other {# b}}", "ru", "{n, plural, one {# A} few {# B} many {# B} other {# B}}"),
        ("see {n,plural, =0{no} one{# a} other{# b}}!", "ja", "SEE {n,plural, =0{NO} other{# B}}!"),
        ("{n, plural, =1 {a} other {b}}", "de", "{n, plural, =1 {A} other {B}}"),
        ("{n, selectordinal, one {#st} two {#nd} other {#th}}", "de", "{n, selectordinal, other {#TH}}"),
        ("{g, select, f {her {x}} other {'{'a'}' #}}", "de", "{g, select, f {HER {x}} other {'{'A'}' #}}"),
        ("no car | a car | {count} cars", "de", "NO CAR | A CAR | {count} CARS"),
        ("@:common.go a{'@'}b {{a | b}}", "de", "@:common.go A{'@'}B {{a | b}}"),
        ("{n, plural, one {a} other {b}", "de", "{n, plural, one {a} other {b}"),
        ("{a, select, other {" * 2000 + "a" + "}}" * 2000, "de", None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_messages_keep_their_structure(source, tgt, expected):
    assert loaded({"key": source}, tgt)["key"] == (expected or source)


def test_the_model_sees_plain_texts_and_only_those_that_are_needed():
    source = json.dumps({"a": "You have {n, plural, one {# file} other {# files}}.", "b": "{a}: {b}", "c": "x | y"})
    assert texts("a.json", source, "ja") == ["You have {n}.", "{n} files", "x ", " y"]


def test_an_apostrophe_can_not_quote_an_argument():
    assert loaded({"a": "the {name}"}, model=lambda _: "l'{name}") == {"a": "l’{name}"}
    assert loaded({"a": "the {{name}}"}, model=lambda _: "l'{{name}}") == {"a": "l'{{name}}"}


def test_metadata_of_arb_and_chrome():
    notes = {"description": "a note", "placeholders": {"user": {"content": "$1", "example": "a name"}}}
    arb = {"@@locale": "en", "hi": "hi | {user}", "@hi": notes}
    assert loaded(arb, "pt-BR", "a.arb") == {"@@locale": "pt_BR", "hi": "HI | {user}", "@hi": notes}
    chrome = {"hi": {"message": "hi $user$, $u$ and $1: $$5", **notes}}
    assert loaded(chrome) == {"hi": {"message": "HI $user$, $u$ AND $1: $$5", **notes}}


def test_the_earlier_output_keeps_its_work():
    failed = "four words left alone"
    source = {"yes": "yes", "ok": "ok", "blank": "blank", "failed": failed, "menu": {"new": "new"}}
    earlier = {"menu": {"own": "Eigen"}, "gone": ["Weg"], "yes": "Ja", "ok": "ok", "blank": "", "failed": failed}
    result = translate("a.json", json.dumps(source, indent=2), earlier=json.dumps(earlier, indent=2))
    changes = {"yes": "Ja", "blank": "BLANK", "failed": failed.upper(), "menu": {"new": "NEW", "own": "Eigen"}}
    assert result == json.dumps(source | changes | {"gone": ["Weg"]}, indent=2)
    assert loaded(source, earlier=source) == loaded(source)
    with pytest.raises(XConstError, match="menu has another shape"):
        loaded(source, earlier={"menu": "Menü"})
    with pytest.raises(XConstError, match="holds translations into fr"):
        loaded(source, earlier={"@@locale": "fr", "yes": "Oui"})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": "b",\n]', "line 2: not valid JSON"),
        ('[{"id": "a", "text": "b"}]', "not a JSON resource"),
        ('"text"', "not a JSON resource"),
        ("[" * 65 + "]" * 65, "limit of 64 levels"),
        ("[" * 100_000, "limit of 64 levels"),
        ('{"a": "\\ud800"}', "half of a character"),
        (json.dumps({"a": "a" * 100_001}), "limit of 100,000"),
    ],
    ids=lambda value: value[-20:],
)
def test_bad_files(content, message):
    with pytest.raises(XConstError, match=message):
        opened("a.json", content)


values = st.recursive(
    st.sampled_from(["Some words", "a {{name}} <b>b</b>", "a | b", 'a "\\"\nb', "", 1.5, True, None]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('ab"é', max_size=2), inner, max_size=3),
    max_leaves=8,
)


def shape(value):
    if isinstance(value, dict | list):
        return [(key, shape(each)) for key, each in (value.items() if isinstance(value, dict) else enumerate(value))]
    return [value.count(mark) for mark in ("|", "{", "<b>")] if isinstance(value, str) else value


@given(values, model_words, st.sampled_from([None, 2, "\t"]))
def test_any_resource_keeps_its_keys_and_layout(value, words, indent):
    content = json.dumps({"top": value}, indent=indent, ensure_ascii=False)
    result = translate("a.json", content, model=rewriting(words))
    assert shape(json.loads(result)) == shape(json.loads(content))
    assert result == json.dumps(json.loads(result), indent=indent, ensure_ascii=False)


def with_choices(inner):
    forms = ["a {{n, plural, one {{# {}}} other {{{} #}}}} b", "{{g, select, f {{{}}} other {{{}}}}}"]
    return st.builds(str.format, st.sampled_from(forms), inner, inner)


def arguments(nodes):
    """As an ICU parser sees them, without the text."""
    found = [node for node in nodes if isinstance(node, dict)]
    return [(node["name"], {key: arguments(each) for key, each in node.get("options", {}).items()}) for node in found]


leaves = st.sampled_from(["Some words", "to {name} and", "{name} a {other}", "it''s"])


@given(with_choices(leaves | with_choices(leaves)), model_words)
def test_any_icu_message_keeps_its_arguments(message, words):
    result = loaded({"key": message}, model=rewriting(words))["key"]
    assert arguments(Parser().parse(result)) == arguments(Parser().parse(message))
    assert "words" not in loaded({"key": message})["key"]
