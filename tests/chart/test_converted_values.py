"""Real Helm reads what `convert` writes as `convert` meant it."""

import pytest

from rayhelm.api.values import cluster_specs
from rayhelm.validation.source import read_documents
from support.chart import HELMS, of_kind
from support.converting import IMAGE, SAMPLES, Converted
from support.release import CHART
from support.shell import run

TEXTS = [
    *("yes", "y", "N", "on", "null", "~", "", " a ", "1e3", "0123", "0o17", "0x1F", "1_000", ".5"),
    *(
        "1:30",
        "2001-01-01",
        "1E",
        "<<",
        "=",
        "{{ .Values.x }}",
        "$HOME $(A)",
        'it\'s "q"',
        "a: b #c",
    ),
    *("two\nlines", "ends\n", "ends twice\n\n", " indented\nline", "tab\there", "é\u2028"),
]


def rendered_spec(helm, text):
    flags = ("--values=-", "--set=operator.image=registry.example/rayhelm:1")
    done = run(helm, "template", "ray", CHART, *flags, input=text)
    return of_kind(
        [each.data for each in read_documents(done.stdout.encode(), "out")], "RayCluster"
    )["ray"]["spec"]


@pytest.mark.parametrize("helm", HELMS)
def test_text_that_looks_like_something_else_stays_text(helm):
    env = {f"V{number}": text for number, text in enumerate(TEXTS)}
    converted = Converted({"podTypes": {"a": {"env": env}}})
    assert rendered_spec(helm, converted.text)["podTypes"] == [{"name": "a", "env": env}]


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_each_sample_renders_as_it_was_written(path):
    converted = Converted(path.read_text(), image=IMAGE)
    expected = cluster_specs(converted.data, "ray")["ray"]
    spec = rendered_spec("helm", converted.text)
    assert {key: spec[key] for key in expected} == expected
