"""The command: its streams, its exit status, and finding the clusters in a file."""

import io
import json
import textwrap

import pytest
import yaml

from rayhelm.cli.main import main
from support.converting import IMAGE, Converted, sample
from support.release import CASES

KUBERAY = (CASES / "convert" / "kuberay.yaml").read_text()


@pytest.fixture
def convert(capsys, monkeypatch):
    def run(data, *flags):
        data = data if isinstance(data, bytes) else data.encode()
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
        return main(["convert", "-", *flags]), *capsys.readouterr()

    return run


def test_the_result_goes_to_stdout_and_notes_with_their_lines_to_stderr(convert):
    status, out, err = convert("image: team/ray:a\nlicense: x\n")
    assert (status, out) == (0, "image: team/ray:a\n")
    assert err.startswith("<stdin>:2: note: license: Not carried")


def test_a_file_saved_on_windows_gives_the_same(convert):
    saved = b"\xef\xbb\xbf" + KUBERAY.replace("\n", "\r\n").encode()
    assert convert(saved) == convert(KUBERAY)


def test_pods_are_the_service_and_one_pod_of_each_type(convert):
    _, out, _ = convert(KUBERAY, "--to", "pods", "--image", IMAGE, "--name", "x", "-n", "ml")
    service, *pods = yaml.safe_load_all(out)

    assert (service["kind"], service["metadata"]["name"]) == ("Service", "x-ray-head")
    assert [pod["metadata"]["generateName"] for pod in pods] == ["x-ray-head-type-", "x-scorers-"]
    assert {pod["metadata"]["namespace"] for pod in pods} == {"ml"}
    assert {pod["spec"]["containers"][0]["image"] for pod in pods} == {IMAGE}


@pytest.mark.parametrize(
    ("text", "complaints"),
    [
        ("podTypes:\n  a: {}\n b: {}\n", [":3:", "Invalid YAML"]),
        ("podTypes:\n  a:\n    CPU: {{ cpus }}\n", [":3:", "unrendered template"]),
        ("podTypes:\n  a:\n    CPU: ${N}\n    memory: 8GB\n", [":3:", "placeholder", ":4:", "8Gi"]),
        ("podTypes:\n  a: {minWorkers: 3, maxWorkers: 1}\n", [":2:", "above its maxWorkers"]),
        ("headPodType: boss\n", [":1:", "no pod type has that name"]),
        ("serviceAccountName: NAMESPACE-writer\n", [":1:", "placeholder"]),
        (KUBERAY.replace("maxReplicas: 7", "maxReplicas: __MAX__"), [":26:", "placeholder"]),
        ("services:\n  head: {image: a}\n", ["describes no Ray cluster"]),
        ("", ["describes no Ray cluster"]),
    ],
)
def test_a_refusal_names_line_and_cause_and_writes_nothing(convert, text, complaints):
    status, out, err = convert(text)
    assert (status, out) == (1, "")
    assert [complaint for complaint in complaints if complaint not in err] == []


def test_a_placeholder_matters_only_where_it_would_be_written(convert):
    text = KUBERAY.replace("name: ranker", "name: ${NAME}").replace("ray:2.9.0", "ray:${TAG}")
    assert convert(text)[0] == 1
    assert convert(text, "--image", IMAGE)[0] == 0
    assert "Or pass --name" in convert(text, "--image", IMAGE, "--to", "raycluster")[2]


def test_a_bad_image_is_a_wrong_call(convert):
    with pytest.raises(SystemExit, match="2"):
        convert(KUBERAY, "--image", "<your image>")


def _wrappings():
    cluster, values = sample("kuberay"), sample("kuberay-chart")
    job = {"kind": "RayJob", "metadata": {"name": "j"}, "spec": {"rayClusterSpec": cluster["spec"]}}
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "s"}}
    yield cluster, yaml.safe_dump_all([service, None, cluster])
    yield cluster, json.dumps({"kind": "List", "items": [service, cluster]})
    yield cluster, yaml.safe_dump(job)
    yield cluster, f"kind: ConfigMap\ndata:\n  ray: |\n{textwrap.indent(KUBERAY, '    ')}"
    yield values, yaml.safe_dump({"ray-cluster": values, "postgres": {"enabled": True}})
    yield values, yaml.safe_dump({"kind": "HelmRelease", "spec": {"values": values}})


@pytest.mark.parametrize(("bare", "wrapped"), list(_wrappings()), ids=range(6))
def test_a_cluster_is_found_inside_other_things(bare, wrapped):
    assert Converted(wrapped).data == Converted(bare).data


def test_a_fault_inside_a_config_map_has_its_line_in_the_file(convert):
    inner = textwrap.indent(KUBERAY.replace("maxReplicas: 7", "maxReplicas: '{{ n }}'"), "    ")
    assert ":29: error" in convert(f"kind: ConfigMap\ndata:\n  ray: |\n{inner}")[2]


def test_several_clusters_become_entries_that_share_what_they_can():
    documents = [sample("kuberay"), sample("kuberay"), sample("up-two-nodes")]
    converted = Converted(yaml.safe_dump_all(documents), image=IMAGE)

    assert list(converted.data) == ["image", "clusters"]
    assert list(converted.data["clusters"]) == ["ranker", "ranker-2", "old-style"]
    assert len(converted.clusters) == 3
    assert Converted(converted.text).text == converted.text


def test_of_a_duplicate_key_the_last_is_kept_and_the_other_named(convert):
    status, out, err = convert("maxWorkers: 1\nmaxWorkers: 2\n")
    assert (status, out) == (0, "maxWorkers: 2\n")
    assert "also set on line 1" in err
