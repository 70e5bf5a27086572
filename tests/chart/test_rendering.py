import json
import shutil
import tomllib

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rayhelm.api.release import Values
from rayhelm.manifests import manifests
from rayhelm.validation.check import check_cluster
from rayhelm.validation.check_values import check_values
from support.chart import HELMS, WITH_IMAGE, documents, hook_of, of_kind, render, template
from support.release import CHART, ROOT, merged
from support.shell import run

EVERYTHING = {
    "clusters": {"a": {"ingress": {"enabled": True}}, "b": {"route": {"enabled": True}}},
    "networkPolicy": {"enabled": True},
    "podTypes": {name: {"env": {"B": "1", "A": "2"}} for name in "zyxw"},
    "monitoring": dict.fromkeys(["operatorMonitor", "rayMonitor", "alerts", "dashboard"], True),
}
AWKWARD = ["<no value>", "{{ .Values }}", "a\n---\nb", "end\n", "end\n\n", " x\n y", "yes", "1e3"]
AWKWARD += ["0777", "\x85\x7f\ufffe", "'\"$(A)\\", "~", "=", "\t#", "2026-01-01", "1:30", ""]


def test_rendering_is_the_same_each_time_on_an_upgrade_and_on_both_helms():
    first = template(EVERYTHING, carried=True).stdout
    assert template(EVERYTHING, carried=True).stdout == first
    assert template(EVERYTHING, "--is-upgrade", carried=True).stdout == first
    assert render(EVERYTHING, helm="helm3", carried=True) == documents(first)


@pytest.mark.parametrize("helm", HELMS)
@settings(max_examples=8, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text() | st.sampled_from(AWKWARD), min_size=1, max_size=12))
@example(AWKWARD)
def test_text_reaches_the_raycluster_unchanged(helm, texts):
    # One cluster for each text, which ends the document: that is where Helm trims.
    clusters = {f"c{n}": {"workerStartRayCommands": [text]} for n, text in enumerate(texts)}
    rendered = of_kind(render({"clusters": clusters}, helm=helm), "RayCluster")
    assert {name: each["spec"] for name, each in rendered.items()} == {
        name: own | {"podTypes": []} for name, own in clusters.items()
    }


@pytest.mark.parametrize("helm", HELMS)
def test_a_jobs_text_is_unchanged_and_holds_nothing_that_the_api_server_would_fold(helm):
    files = {f"f{n}": text for n, text in enumerate(AWKWARD)}
    objects = render({"jobs": {"a": {"entrypoint": "true", "files": files}}}, helm=helm)
    [data] = [each["data"] for each in of_kind(objects, "ConfigMap").values()]
    assert json.loads(data["job.json"])["files"] == files
    assert data["job.json"].isprintable()


@pytest.mark.parametrize("helm", HELMS)
def test_a_null_for_any_key_is_the_same_as_leaving_it_out(helm):
    def installed(values):
        objects = render(values, helm=helm, carried=True)
        return [each for each in objects if each["kind"] != "Secret"]

    def nulls(model, spared):
        return {f.alias: None for f in model.model_fields.values() if f.alias not in spared}

    sections = {
        name: nulls(Values.model_fields[name].annotation, ["resources"])
        for name in ("hooks", "operator", "monitoring", "ingress", "route")
    }
    assert installed(sections) == installed({})
    assert installed(nulls(Values, ["operator", "hooks"])) == installed({})
    assert len(installed({"hooks": None})) == len(installed({}))


@pytest.mark.parametrize(
    "values",
    [{"operatorOnly": "false"}, {"podTypes": [{"name": "a"}]}, {"podTypes": {"a": "big"}}],
)
def test_the_schema_stops_what_the_templates_would_misread(values):
    refused = template(values, check=False)
    assert "don't meet the specifications of the schema" in refused.stderr
    assert next(iter(values)) in refused.stderr


def test_the_schema_leaves_wrong_numbers_to_the_hook():
    wrong = {"maxWorkers": -1, "podTypes": {"a": {"memory": "8GB", "minWorkers": "many"}}}
    secret = of_kind(render(wrong), "Secret")["demo-ray-preflight"]
    assert hook_of(secret) == "pre-install,pre-upgrade"
    assert sum(each.is_error for each in check_values(merged(WITH_IMAGE, wrong), "demo")[1]) == 3


def test_the_charts_defaults_are_the_models():
    written = yaml.safe_load((CHART / "values.yaml").read_text())
    assert written["operator"].pop("image") == ""
    del written["operator"]["resources"], written["hooks"]["resources"]
    del written["hooks"]["timeoutSeconds"]
    assert Values.model_validate(written) == Values()


def test_the_longest_release_names_give_valid_and_different_names():
    def names(release):
        objects = render(merged(EVERYTHING, {"namespacedOperator": False}), name=release)
        return {
            (each["kind"], each["metadata"]["name"])
            for each in objects
            if each["kind"] in ("Job", "Deployment", "ServiceAccount")
        }

    one, other = names("a" * 52 + "1"), names("a" * 52 + "2")
    assert len(one) == 7
    assert not one & other
    assert max(len(name) for _, name in one) == 63


def test_a_release_and_a_namespace_named_like_other_types_stay_text():
    for item in render(
        merged(EVERYTHING, {"clusters": None}), "--namespace=123", name="true", carried=True
    ):
        assert item["metadata"]["namespace"] == "123"
        assert item["metadata"]["labels"]["cluster.ray.io/release"] == "true"


def test_no_role_has_a_wildcard_or_exec_and_every_hook_has_its_rights_first():
    objects = render(EVERYTHING)
    roles = of_kind(objects, "Role")
    assert len(roles) == 4
    assert not any(word in json.dumps(list(roles.values())) for word in ("*", "pods/"))
    for name, job in of_kind(objects, "Job").items():
        assert job["spec"]["template"]["spec"]["serviceAccountName"] == name
        for kind in ("ServiceAccount", "Role", "RoleBinding"):
            needed = of_kind(objects, kind)[name]
            assert hook_of(needed) == hook_of(job)
            assert int(needed["metadata"]["annotations"]["helm.sh/hook-weight"]) < 0


@pytest.mark.parametrize(
    "values",
    [
        {},
        {"image": "a:1", "imagePullSecrets": ["x"], "imagePullSecret": "y", "restricted": True},
        *(
            {"restricted": True, "podDefaults": {"podConfig": {"spec": {"securityContext": own}}}}
            for own in ({"supplementalGroups": groups} for groups in ([], [7], [100, 7]))
        ),
        {"podDefaults": {"image": "b:1", "nodeSelector": {"a": 1}}, "imagePullPolicy": "Never"},
        {
            "headPodType": "boss",
            "restricted": True,
            "podDefaults": {"tolerations": [{"key": "all"}], "nodeSelector": {"a": "1"}},
            "podTypes": {
                "rayHeadType": {"image": "worker:1"},
                "boss": {
                    "image": "short:1",
                    "imagePullSecret": "own",
                    "tolerations": [{"key": "head"}],
                    "podConfig": {
                        "spec": {
                            "nodeSelector": {"b": "2"},
                            "imagePullSecrets": [{"name": "z"}],
                            "securityContext": {"runAsUser": 7},
                            "containers": [{"image": "long:1"}, {"name": "s", "image": "s:1"}],
                        }
                    },
                },
            },
        },
    ],
)
def test_helm_test_runs_in_the_heads_image_and_place(values):
    def summary(pod):
        spec, container = pod["spec"], pod["spec"]["containers"][0]
        keys = ("nodeSelector", "tolerations", "imagePullSecrets", "securityContext")
        own = ("image", "imagePullPolicy", "securityContext")
        return [spec.get(key) for key in keys], [container.get(key) for key in own]

    [cluster], _ = check_values(merged(WITH_IMAGE, values), "demo")
    [test_pod] = of_kind(render(values), "Pod").values()
    assert summary(test_pod) == summary(manifests(cluster, "default")[1])


def test_helm_test_gets_its_program_whole():
    [pod] = of_kind(render(), "Pod").values()
    [program] = pod["spec"]["containers"][0]["args"]
    assert program.endswith((ROOT / "hooks/rayhelm_hooks/smoke.py").read_text())
    assert "$" not in program


@pytest.mark.parametrize("helm", HELMS)
def test_as_an_aliased_subchart_it_renders_the_same(helm, tmp_path):
    shutil.copytree(CHART, tmp_path / "charts/rayhelm")
    needs = {"name": "rayhelm", "version": "*", "alias": "ray", "condition": "ray.enabled"}
    parent = {"apiVersion": "v2", "name": "parent", "version": "1.0.0", "dependencies": [needs]}
    (tmp_path / "Chart.yaml").write_text(yaml.safe_dump(parent))
    own = EVERYTHING | {"enabled": True}
    # As JSON, because Helm reads the bare key `y` as true.
    (tmp_path / "values.yaml").write_text(json.dumps({"ray": own, "global": {"team": "ml"}}))

    def without_values(objects):
        return [each for each in objects if each["kind"] != "Secret"]

    nested = render({}, "--include-crds", helm=helm, chart=tmp_path)
    assert without_values(nested) == without_values(
        render(own, "--include-crds", helm=helm, carried=True)
    )
    assert check_values(own | {"global": {"team": "ml"}}, "demo")[1] == []
    assert render({"ray": {"enabled": False}}, helm=helm, chart=tmp_path) == []


def test_the_chart_and_the_wheel_carry_one_version():
    chart = yaml.safe_load(run("helm", "show", "chart", CHART).stdout)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert chart["version"] == chart["appVersion"] == project["version"]


def test_the_crd_fits_client_side_apply():
    assert (CHART / "crds/rayclusters.yaml").stat().st_size < 50_000


@pytest.mark.parametrize("helm", HELMS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_requirements_file_reaches_the_cluster_however_it_was_saved(tmp_path, helm, encoding):
    lines = ["emoji==2.14.0", "a[b,c]>=1,<2 ; os_name != '{{ nt }}'"]
    (file := tmp_path / "requirements.txt").write_text("\r\n".join([*lines, "# é"]), encoding)

    cluster = of_kind(render(None, f"--set-file=packages={file}", helm=helm), "RayCluster")["demo"]

    assert check_cluster("demo", cluster["spec"])[0].spec.packages == lines
