"""`rayhelm run --values` makes the chart's NetworkPolicy, and rights on policies are optional."""

import pytest
import yaml

from rayhelm.sdk.own_cluster import spec_from
from support.chart import of_kind, render

TEAM = {"namespaceSelector": {"matchLabels": {"tier": 1}}}
PORTS = [
    {"name": "extra", "port": 80, "targetPort": "9000"},
    {"name": "named", "port": 81, "targetPort": "notebook"},
    {"name": "client", "port": 50051},
]


@pytest.mark.parametrize(
    "values",
    [
        {"networkPolicy": {"enabled": True}},
        {"networkPolicy": {"enabled": True, "clients": [], "operatorNamespace": "system"}},
        {"networkPolicy": {"enabled": True, "clients": [TEAM], "scrapers": [TEAM]}},
        {"networkPolicy": {"enabled": True}, "headServicePorts": PORTS},
        {
            "networkPolicy": {"enabled": True, "clients": [TEAM]},
            "clusters": {"demo": {"networkPolicy": {"clients": None, "scrapers": [TEAM]}}},
        },
    ],
)
def test_a_runs_policy_is_the_charts_without_helm_test(values, tmp_path):
    (path := tmp_path / "values.yaml").write_text(yaml.safe_dump(values))
    charts = of_kind(render(values), "NetworkPolicy")["demo-ray"]["spec"]
    smoke = charts["ingress"][2]["from"].pop(0)
    assert smoke["podSelector"]["matchLabels"]["app.kubernetes.io/component"] == "smoke"
    charts["ingress"] = [rule for rule in charts["ingress"] if rule["from"]]
    for port in (port for rule in charts["ingress"] for port in rule.get("ports", [])):
        port["protocol"] = "TCP"

    made = spec_from([str(path)], None, print).policy({"name": "demo"})

    assert (made["metadata"]["name"], made["spec"]) == ("demo-ray", charts)


@pytest.mark.parametrize("is_on", [True, False])
def test_who_may_not_grant_rights_on_policies_can_install(is_on):
    roles = of_kind(render({"operator": {"networkPolicies": is_on}}), "Role")

    asking = [name for name, role in roles.items() if "networkpolicies" in str(role["rules"])]
    assert sorted(asking) == ["demo-ray-cleanup", "demo-ray-operator"] * is_on
