from xml.etree import ElementTree
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from llama_recipes_ext.errors import XConstError
from tests.documents.catalogues import model_words, opened, rewriting, texts, translate, written

MACHINE = 'state="needs-review-translation" state-qualifier="mt-suggestion"'
MACHINE_2 = 'state="translated" subState="xconst:needs-review-mt"'


def version_1(*units, language=' target-language="de"'):
    return f"<xliff version='1.2'><file source-language='en'{language}><body>{''.join(units)}</body></file></xliff>"


def version_2(*units, language=' trgLang="de"'):
    head = f'<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="en"{language}>'
    return f"{head}<file id='f'>{''.join(units)}</file></xliff>"


def unit(source, more="", name="1"):
    return f'<trans-unit id="{name}"><source>{source}</source>{more}</trans-unit>'


def machine(xml):
    return f"<target {MACHINE}>{xml}</target>"


FILE = """<?xml version='1.0' encoding='UTF-8'?>
<!DOCTYPE xliff [<!ELEMENT a ANY> <!-- it's > odd -->]>
<x:xliff version="1.2"
         xmlns:x='urn:oasis:names:tc:xliff:document:1.2'>
  <x:file source-language="en"@0 ><x:body><!-- <x:source>No</x:source> -->
    <x:trans-unit id='a' note="1 > 0">
      <x:source>Fish &amp; <![CDATA[1 < 2]]> &#233;
        again</x:source>@1
      <x:note></x:note>
    </x:trans-unit>
    <x:trans-unit id="b"><x:source>Yes</x:source><x:target state='new'>Ja</x:target></x:trans-unit>
    <x:group translate="no"><x:trans-unit id="c"><x:source>Name</x:source></x:trans-unit></x:group>
  </x:body></x:file>
</x:xliff>"""


@pytest.mark.parametrize(
    ("encoding", "declared", "newline"),
    [("utf-8", "UTF-8", "\n"), ("utf-8-sig", "UTF-8", "\r\n"), ("utf-16", "UTF-16", "\n"), ("latin-1", "latin1", "\n")],
)
def test_only_targets_and_their_language_are_added(encoding, declared, newline):
    def saved(language, target):
        text = FILE.replace("@0", language).replace("@1", target).replace("UTF-8", declared)
        return text.replace("\n", newline).encode(encoding, "xmlcharrefreplace")

    target = f"\n      <x:target {MACHINE}>語 FISH &amp; 1 &lt; 2 É AGAIN</x:target>"
    result = written(opened("a.xlf", saved("", ""), "de-AT"), lambda text: f"語 {text.upper()}")
    assert result == saved(' target-language="de-AT"', target)


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("<g id='1'>a</g> <g id='2' ctype='bold'>b</g> <x id='3' ctype='lb'/>", "<g>a</g> <b>b</b> <br/>"),
        ('<bpt id="1">&lt;a href="x"&gt;</bpt>a<ept id="1">&lt;/a&gt;</ept>', "<a>a</a>"),
        ('<ph id="1">%s</ph> a <ph id="2">%s</ph> <x id="COUNT"/>', "%s a %s {COUNT}"),
        ('<x id="START_LINK" equiv-text="&lt;a&gt;"/>a<x id="CLOSE_LINK"/>', "<a>a</a>"),
        ('a <mrk mtype="protected">Name</mrk> &lt;b&gt;c&lt;/b&gt;', "a <x/> <b>c</b>"),
        ('<g id="1">a<bx id="2"/></g> b<ex id="2"/>', "<g>a<gs></g> b</ge>"),
        ('a <sm id="m" translate="no"/>Name<em startRef="m"/> b', "a <x/> b"),
    ],
)
def test_inline_elements_are_short_for_the_model_and_come_back(source, shown):
    assert texts("a.xlf", version_1(unit(source))) == [shown]
    assert translate("a.xlf", version_1(unit(source)), model=str) == version_1(unit(source, machine(source)))


def test_tags_move_with_their_words():
    source = "<g id='1'>red</g> <g id='2'>car</g>"
    result = translate("a.xlf", version_1(unit(source)), model=lambda _: "<g2>auto</g2> <g>rojo</g>")
    assert machine("<g id='2'>auto</g> <g id='1'>rojo</g>") in result


@pytest.mark.parametrize("target", ["<target/>", "<target state='new'>Yes</target>", '<target state="x-a"> </target>'])
def test_an_empty_or_copied_target_is_filled(target):
    assert translate("a.xlf", version_1(unit("Yes", target))) == version_1(unit("Yes", machine("YES")))


def test_what_fails_gets_no_target():
    content = version_1(unit("Yes"), unit("cart.empty", name="cart.empty"))
    assert translate("a.xlf", content, model=lambda text: "\x01" if text == "Yes" else "Leer") == content


def test_segments_of_version_1():
    def marks(first, second):
        return f'<g id="1"><mrk mtype="seg" mid="1">{first}</mrk></g> <mrk mtype="seg" mid="2">{second}</mrk>'

    def with_target(target):
        return version_1(unit("One. Two.", f"<seg-source>{marks('One.', 'Two.')}</seg-source>{target}"))

    assert translate("a.xlf", with_target("")) == with_target(machine(marks("ONE.", "TWO.")))
    begun = with_target(f"<target>{marks('Eins.', '')}</target>")
    assert translate("a.xlf", begun) == with_target(machine(marks("Eins.", "TWO.")))


def test_version_2():
    source = '<pc id="1" type="fmt" subType="xlf:b">a</pc> <ph id="2" dataRef="d"/> <mrk id="m" translate="no">b</mrk>'
    start = '<unit id="u"><originalData><data id="d">%d</data></originalData>'
    end = "<ignorable><source> </source></ignorable><segment><source>c</source><target>C!</target></segment></unit>"
    content = version_2(f'{start}<segment state="initial"><source>{source}</source></segment>{end}', language="")
    assert texts("a.xlf", content) == ["<b>a</b> %d <x/>"]
    filled = f"<segment {MACHINE_2}><source>{source}</source><target>{source.replace('>a<', '>A<')}</target></segment>"
    assert translate("a.xlf", content) == version_2(start + filled + end)


def test_angulars_plurals_get_the_targets_categories():
    count = '<x id="INTERPOLATION" equiv-text="{{ n }}"/>'
    source = f"{{VAR_PLURAL, plural, =0 {{none}} one {{{count} file}} other {{files: {count}}}}}"
    many = " ".join(f"{category} {{FILES: {count}}}" for category in ("few", "many", "other"))
    expected = f"{{VAR_PLURAL, plural, =0 {{NONE}} one {{{count} FILE}} {many}}}"
    assert machine(expected) in translate("a.xlf", version_1(unit(source)), "ru")
    crossing = version_1(unit("{n, plural, one {<g id='1'>a} other {b</g>}}"))
    assert "<target" not in translate("a.xlf", crossing, "ru", model=str)


def test_another_language_is_a_template_only_if_it_has_no_translations():
    with pytest.raises(XConstError, match="holds translations into de, and the target is fr"):
        opened("a.xlf", version_1(unit("Yes", "<target>Ja</target>")), "fr")
    english = version_1(unit("Yes", "<target>Yes</target>"), language=' target-language="en"')
    assert translate("a.xlf", english) == version_1(unit("Yes", machine("YES")))


def test_the_earlier_output_keeps_its_work():
    kept, gone = unit("Yes", "<target>Ja</target><note>Agreed</note>"), unit("Gone", "<target>Weg</target>", "3")
    earlier = version_1(gone, kept, unit("Old", "<target>Alt</target>", "2"))
    source = version_1(unit("Yes"), unit("New", name="2"), language="")
    result = translate("a.xlf", source, earlier=earlier)
    assert result == version_1(kept, unit("New", machine("NEW"), "2"), gone)
    assert texts("a.xlf", source, earlier=result) == []
    with pytest.raises(XConstError, match="another version"):
        opened("a.xlf", source, earlier=version_2())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("<resources/>", "is not XLIFF"),
        ("", "not valid XML"),
        (version_1(unit("a & b")), "not valid XML.*line 1"),
        ('<!DOCTYPE xliff [<!ENTITY e "word">]>' + version_1(unit("&e;")), "never expanded"),
        (version_1(unit("<g>" * 64 + "</g>" * 64)), "limit of 64 levels"),
        (version_1(unit("a" * 100_001)), "limit of 100,000"),
    ],
    ids=lambda value: value[-20:],
)
def test_bad_files(content, message):
    with pytest.raises(XConstError, match=message):
        opened("a.xlf", content)


LEAVES = ["Some words", "a &amp; b", " ", "%s", "<x id='@'/>", "<ph id='@'>{0}</ph>", "<bx id='9'/>", "<ex id='9'/>"]
PAIRS = ["<g id='@'>{}</g>", "<mrk mtype='term'>{}</mrk>", "<bpt id='@'>b</bpt>{}<ept id='@'/>", escape("<i>{}</i>")]
markup = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.builds(str.format, st.sampled_from([*PAIRS, "{}"]), st.lists(inner, max_size=3).map("".join)),
    max_leaves=8,
)


def shape(element):
    return [(each.tag, each.attrib, shape(each), each.tag in ("ph", "bpt") and each.text) for each in element]


@given(st.lists(markup, min_size=1, max_size=4), model_words)
def test_any_target_has_the_elements_of_its_source(sources, words):
    numbered = ["".join(str(place) if each == "@" else each for place, each in enumerate(text)) for text in sources]
    content = version_1(*(unit(f"Text {source}") for source in numbered))
    before = ElementTree.fromstring(content)
    after = ElementTree.fromstring(translate("a.xlf", content, model=rewriting(words)))
    for each in after.iter("trans-unit"):
        for target in each.findall("target"):
            assert shape(target) == shape(each.find("source"))
            assert any(word in "".join(target.itertext()) for word in words)
            each.remove(target)
    assert ElementTree.tostring(after) == ElementTree.tostring(before)
    assert translate("a.xlf", content).count("<target") == len(sources)
