"""`rayhelm diff` against what real Helm and a real API server make of a spec. No operator runs."""

import json

import pytest

from rayhelm.cli.main import main
from rayhelm.clients.kube import RAYCLUSTERS
from support.objects import admin, create_cluster

NO_OPERATOR = {"clusterOnly": True, "forked": 1, "podTypes": {"cpu": {"CPU": 0.5, "forked": 1}}}


@pytest.fixture
def diff(namespace, tmp_path, capsys):
    def said(values, *flags, status=0):
        (file := tmp_path / "values.yaml").write_text(json.dumps(values))
        assert main(["diff", "-n", namespace.name, "-ojson", str(file), *flags]) == status
        out, err = capsys.readouterr()
        return err if status else json.loads(out)

    return said


@pytest.mark.parametrize("helm", ["helm", pytest.param("helm3", marks=pytest.mark.long)])
def test_an_edit_outlasts_an_upgrade_whose_values_do_not_set_its_key(namespace, diff, helm):
    release = namespace.install(NO_OPERATOR, helm=helm, flags=["--no-hooks"])
    assert [each["action"] for each in diff(release.values)["clusters"]] == ["Keep"]
    edit = {"spec": {"suspend": True, "idleTimeoutMinutes": 9}}
    admin().patch(RAYCLUSTERS, namespace.name, "demo", edit)
    [contested] = diff(release.values)["clusters"]
    assert "Helm 4 refuses" in contested["notes"][0]
    done = release.upgrade(flags=["--no-hooks"], check=False)
    assert ("conflict" in done.stderr) == (helm == "helm")

    change = {"maxWorkers": 5, "idleTimeoutMinutes": 9}
    [said] = diff(release.values | change)["clusters"]
    release.upgrade(change, flags=["--no-hooks"])

    assert said["keys"] == [{"path": "maxWorkers", "change": "Added", "old": None, "new": 5}]
    assert said["notes"][0].endswith("The values do not set it, so it stays.")
    assert namespace.get("rayclusters", "demo")["spec"]["suspend"] is True


def test_the_release_is_the_namespaces_only_one_or_must_be_named(namespace, diff):
    assert diff({})["isInstalled"] is False
    create_cluster(namespace, "one", release="one")
    assert diff({})["release"] == "one"
    create_cluster(namespace, "two", release="two")

    assert "Give --release: one, two." in diff({}, status=1)
    said = diff({"clusters": {"one": {}, "two": {}}}, "--release=two")
    assert (said["refused"], [x["code"] for x in said["findings"]]) == (True, ["cluster-taken"])
