"""`validate` reads a file, merges it and accepts it only as real Helm and the chart do."""

import base64
import itertools
import json

import pytest
import yaml

from rayhelm.api.values import cluster_specs, merge_values
from rayhelm.validation.check import check_cluster
from rayhelm.validation.check_values import check_values
from rayhelm.validation.findings import has_errors
from rayhelm.validation.source import SourceError, read_documents
from support.random_values import careless_values, sound_values
from support.release import CHART
from support.shell import run

HELMS = ["helm3", "helm"]

READABLE = {
    "words": b"a: [y, n, Yes, ON, oN, off, ~, Null, nULL, '', 'yes', True, tRUE]",
    "whole": b"a: [010, 08, 0o17, 0x1F, -0X1f, 0b11, 1_000, +1, -0, 0x, 9007199254740993]",
    "floats": b"a: [1e3, 1.e3, .5, +.5, ._5, 1.10, 0.1e-2, 1e999, 123456789012345678901234]",
    "not numbers": b"a: [1:30, 2020-01-01, 2001-12-14t21:59:43.10-05:00, 1.2.3, =, <<, '1']",
    "keys": b"{1: a, 1.50: b, yes: c, 0x10: e, '010': f}",
    "tags": b"a: [!own 12, !!str 12, !!int '12', !!float 1, ! 12, !!binary aGk=]",
    "merge": b"b: &b {x: 1, z: 1}\na: {x: 2, <<: *b, z: 3}\nc: {'<<': {x: 1}}",
    "merges": b"b: &b {x: 1}\nc: &c {x: 2, w: 1}\na: {<<: [*b, *c]}\nd: {<<: *b, <<: *c}",
    "anchor twice": b"a: &x 1\nb: &x 2\nc: *x",
    "windows": b"\xef\xbb\xbf# note\r\na: \xc3\xa9\r\nb: |\r\n  x\r\n  z\r\n",
    "braces": b"a: x{{ z }}\nb: '{{ z }}'\nc: [http://x/z, 'a?b']\nd: a?b\ne: \"\\\\/\"",
}
REFUSED = {
    "null key": b"~: a",
    "infinity": b"a: .inf",
    "wrong tag": b"a: !!int x",
    "template": b"a: {{ x }}",
    "tab": b"a:\n\tb: 1",
    "latin-1": b"a: \xe9",
    "cycle": b"a: &x [*x]",
    "merged scalar": b"a: {<<: 1}",
    "question mark": b"a: [http://x?z]",
    "escaped slash": b'a: "x\\/z"',
    "version": b"%YAML 1.2\n---\na: 1",
}


@pytest.fixture
def template(tmp_path):
    def render(helm, chart, *contents):
        flags = []
        for number, content in enumerate(contents):
            (file := tmp_path / f"{number}.yaml").write_bytes(content)
            flags += ["--values", file]
        return run(helm, "template", "demo", chart, *flags, check=False)

    return render


@pytest.fixture
def helm_reads(tmp_path, template):
    """The values as a chart without defaults sees them, or None if Helm refuses them."""
    chart = tmp_path / "echo"
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: echo, version: 1.0.0}")
    (chart / "templates" / "echo.yaml").write_text("values: {{ toJson .Values | b64enc }}")

    def read(helm, *contents):
        done = template(helm, chart, *contents)
        if done.returncode:
            return None
        return as_floats(base64.b64decode(yaml.safe_load(done.stdout)["values"]))

    return read


def as_floats(text):
    """Canonical JSON, in which true is not 1."""
    return json.dumps(json.loads(text, parse_int=float), sort_keys=True)


def we_read(*contents):
    documents = [each for content in contents for each in read_documents(content, "f")]
    assert {each.code for document in documents for each in document.findings} <= {"changed-key"}
    return as_floats(json.dumps(merge_values(*(document.data for document in documents))))


@pytest.mark.parametrize("helm", HELMS)
@pytest.mark.parametrize("case", READABLE)
def test_a_file_reads_as_helm_reads_it(helm_reads, helm, case):
    assert we_read(READABLE[case]) == helm_reads(helm, READABLE[case])


@pytest.mark.parametrize("helm", HELMS)
@pytest.mark.parametrize("case", REFUSED)
def test_what_helm_cannot_read_is_an_error(helm_reads, helm, case):
    assert helm_reads(helm, REFUSED[case]) is None
    try:
        findings = read_documents(REFUSED[case], "f")[0].findings
    except SourceError as refusal:
        findings = [refusal.finding]
    assert has_errors(findings)


@pytest.mark.parametrize("helm", HELMS)
def test_files_merge_as_helm_merges_them(helm_reads, helm):
    files = [
        b"{a: {b: 1, c: [1, 2], d: {e: 1}}, f: 1, g: {h: 1}, i: {j: 1}}",
        b"{a: {b: 0, c: [], d: {k: false}}, f: {l: 1}, g: text, i: null}",
        b"{a: {m: ''}, i: {o: 1}}",
    ]
    assert we_read(*files) == helm_reads(helm, *files)


def rendered_specs(template, helm, values):
    done = template(helm, CHART, json.dumps(values).encode(), b"operator: {image: rayhelm:1}")
    assert done.returncode == 0, f"{done.stderr}\n{json.dumps(values)}"
    objects = [document.data for document in read_documents(done.stdout.encode(), "rendered")]
    return {
        each["metadata"]["name"]: each["spec"] for each in objects if each["kind"] == "RayCluster"
    }


@pytest.mark.parametrize("seed", range(12))
def test_cluster_specs_are_what_the_chart_renders(template, seed):
    values = sound_values(seed)
    assert not has_errors(check_values(values, "demo")[1])
    assert cluster_specs(values, "demo") == rendered_specs(template, HELMS[seed % 2], values)


@pytest.mark.parametrize("batch", range(6))
def test_accepted_values_render_the_clusters_that_were_checked(template, batch):
    candidates = map(careless_values, itertools.count(1000 * batch))
    accepted = (each for each in candidates if not has_errors(check_values(each, "demo")[1]))
    for values in itertools.islice(accepted, 8):
        specs = rendered_specs(template, HELMS[batch % 2], values)
        rendered = [check_cluster(name, spec)[0] for name, spec in specs.items()]
        assert rendered == check_values(values, "demo")[0]
