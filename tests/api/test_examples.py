"""Each example validates, renders and passes the server's dry run, its Ray pods included."""

import pytest
import yaml

from rayhelm.manifests import manifests
from rayhelm.validation.check import check_cluster
from rayhelm.validation.check_values import check_values
from support.chart import EXAMPLES, WITH_IMAGE, as_list, of_kind, render
from support.release import merged

EXPLAINED = {"shared-operator": ["cluster-wide-operator"]}


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example(example, module_namespace):
    values = yaml.safe_load(example.read_text())
    _, findings = check_values(merged(WITH_IMAGE, values), "demo")
    assert [each.code for each in findings] == EXPLAINED.get(example.stem, [])

    objects = render(values, f"--namespace={module_namespace.name}")
    for name, resource in (of_kind(objects, "RayCluster") | of_kind(objects, "RayService")).items():
        cluster, _ = check_cluster(name, resource["spec"])
        objects += manifests(cluster, module_namespace.name)
    # Only OpenShift serves Routes. A pod is admitted only if its account exists.
    objects = [each for each in objects if each["kind"] != "Route"]
    module_namespace.apply(*of_kind(objects, "ServiceAccount").values())
    if users_own := values.get("serviceAccountName"):
        module_namespace.kubectl("create", "serviceaccount", users_own)
    objects = [each for each in objects if each["kind"] != "ServiceAccount"]
    done = module_namespace.kubectl(
        "create", "--dry-run=server", "--validate=strict", "--filename=-", input=as_list(objects)
    )

    assert done.stdout.count("created (server dry run)") == len(objects)
    assert done.stderr == ""
