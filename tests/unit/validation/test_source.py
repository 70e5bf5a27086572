import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayhelm.validation.source import MAX_ALIASES, MAX_BYTES, MAX_DEPTH, SourceError, read_documents

SAMPLE = """\
# note
base: &base
  memory: 2Gi
podTypes:
  a:
    <<: *base
    setupCommands:
      - |
        echo é
        echo "$HOME"
      - '{{ kept }}'
"""


def read(text):
    (document,) = read_documents(text.encode(), "f.yaml")
    return document


def refusal(text):
    with pytest.raises(SourceError) as caught:
        read_documents(text if isinstance(text, bytes) else text.encode(), "f.yaml")
    return caught.value.finding


def test_each_place_has_its_line():
    document = read(SAMPLE)
    commands = ['echo é\necho "$HOME"\n', "{{ kept }}"]
    assert document.data["podTypes"] == {"a": {"memory": "2Gi", "setupCommands": commands}}
    assert document.line_of(("podTypes", "a")) == 5
    assert document.line_of(("podTypes", "a", "setupCommands", 1)) == 11
    assert document.line_of(("podTypes", "a", "memory")) == 3
    assert document.line_of(("podTypes", "a", "absent", 0)) == 5


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_saved_on_another_system_reads_the_same(encoding, newline):
    saved = SAMPLE.replace("\n", newline).encode(encoding)
    assert read_documents(saved, "f.yaml") == [read(SAMPLE)]


def test_empty_documents_are_skipped():
    documents = read_documents(b"---\n# only\n---\na: 1\n---\nb: 2\n...\n", "f")
    assert [(each.data, each.line_of(())) for each in documents] == [({"a": 1}, 4), ({"b": 2}, 6)]


def test_aliases_share_no_data():
    data = read("a: &x {b: [1]}\nc: *x").data
    data["a"]["b"].append(2)
    assert data["c"] == {"b": [1]}


def test_a_duplicate_key_names_both_lines_and_the_last_counts():
    document = read("a:\n  b: 1\n  c: 2\n  b: 3\n")
    (finding,) = document.findings
    assert (finding.code, finding.path, finding.line) == ("duplicate-key", "a.b", 4)
    assert "line 2" in finding.message
    assert document.data == {"a": {"b": 3, "c": 2}}


def test_indentation_copied_from_a_web_page_is_an_error():
    (finding,) = read("podTypes:\n\xa0\xa0gpu: {}\n").findings
    assert (finding.is_error, finding.line) == (True, 2)


def test_overriding_a_merged_key_is_no_duplicate():
    assert read("a: &a {b: 1}\nc: {<<: *a, b: 2}").findings == []


@pytest.mark.parametrize(
    ("text", "code", "line", "words"),
    [
        ("a: 1\n b: 2\n", "invalid-yaml", 2, "mapping values are not allowed"),
        ("a:\n\tb: 1\n", "invalid-yaml", 2, "not tabs"),
        ("a: 1\nb: 'open\nc: 2\nd: 3\n", "invalid-yaml", 2, "quoted scalar"),
        ("a: 1\nb\nc: 2\n", "invalid-yaml", 2, "expected ':'"),
        ("a: 1\nb: *nowhere\n", "invalid-yaml", 2, "&nowhere"),
        ("a:\xa01\nb: 2\n", "invalid-yaml", 2, "no-break spaces"),
        ("```yaml\na: 1\n```\n", "invalid-yaml", 1, "Markdown"),
        ("a: 1\nb: .nan\n", "invalid-yaml", 2, ".nan"),
        (b"a: 1\nb: caf\xe9 x\n", "invalid-yaml", 2, "UTF-8"),
        ("a: 1\nb: {{ name }}\n", "unrendered-template", 2, "{{ name }}"),
        ("a: 1\nb: {{ .Values.x }}-head\n", "unrendered-template", 2, ".Values.x"),
        ("a: 1\n{{- if .Values.x }}\nb: 1\n{{- end }}\n", "unrendered-template", 2, "if .Values"),
        ("{{- if .Values.x }}\nb: 1\n{{- end }}\n", "unrendered-template", 1, "if .Values"),
        ("a:\n{% for x in y %}\n  - 1\n", "unrendered-template", 2, "for x"),
    ],
)
def test_a_refusal_names_line_and_cause(text, code, line, words):
    finding = refusal(text)
    assert (finding.code, finding.file, finding.line) == (code, "f.yaml", line)
    assert words in str(finding)


@pytest.mark.parametrize(
    ("build", "limit"),
    [
        (lambda size: "a: 1 #".ljust(size, "x"), MAX_BYTES),
        (lambda depth: "[" * depth + "1" + "]" * depth, MAX_DEPTH),
        (lambda count: "a: &a 1\nb:\n" + "- *a\n" * count, MAX_ALIASES),
    ],
    ids=["size", "depth", "aliases"],
)
def test_input_is_read_up_to_each_limit_and_no_further(build, limit):
    assert read(build(limit)).data
    assert refusal(build(limit + 1)).code == "input-too-large"


def test_aliases_cannot_multiply_or_nest_past_the_limits():
    def chain(width, length):
        links = (f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * width)}]" for n in range(length))
        return "\n".join(["a0: &a0 1", *links])

    assert "200,000 values" in refusal(chain(9, 30)).message
    assert "deeper" in refusal(chain(1, 100)).message


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from([*"ab1.:-[]{},'\"\\/|>#?!%\t\n é", "&x ", "*x ", "<<: ", "---\n"])))
def test_any_text_gives_json_or_a_refusal_with_a_line(pieces):
    try:
        documents = read_documents("".join(pieces).encode(), "f")
    except SourceError as refused:
        assert refused.finding.line >= 1
    else:
        for document in documents:
            assert json.loads(json.dumps(document.data, allow_nan=False)) == document.data
