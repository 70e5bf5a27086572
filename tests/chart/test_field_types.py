"""The Kubernetes fields that the chart itself renders get the types that the API wants."""

from support.chart import of_kind, render


def test_bare_and_quoted_numbers_get_their_fields_types():
    tolerations = [{"key": "a", "value": 1, "tolerationSeconds": "30"}]
    term = {"matchExpressions": [{"key": "b", "operator": "In", "values": [2, True]}]}
    preferred = "preferredDuringSchedulingIgnoredDuringExecution"
    objects = render(
        {
            "operator": {
                "tolerations": tolerations,
                "affinity": {"nodeAffinity": {preferred: [{"weight": "5", "preference": term}]}},
                "podSecurityContext": {"runAsUser": "1000680000", "runAsNonRoot": "true"},
            },
            "podDefaults": {"tolerations": tolerations},
            "headServicePorts": [{"name": "x", "port": 8001, "targetPort": "8002"}],
            "networkPolicy": {
                "enabled": True,
                "clients": [{"podSelector": {"matchLabels": {"tier": 1}}}],
            },
        }
    )
    (operator,), (test,) = (of_kind(objects, kind).values() for kind in ("Deployment", "Pod"))
    spec = operator["spec"]["template"]["spec"]
    rules = [r for x in of_kind(objects, "NetworkPolicy").values() for r in x["spec"]["ingress"]]

    wanted = [{"key": "a", "value": "1", "tolerationSeconds": 30}]
    assert spec["tolerations"][2:] == test["spec"]["tolerations"] == wanted
    (entry,) = spec["affinity"]["nodeAffinity"][preferred]
    assert entry["weight"] == 5
    assert entry["preference"]["matchExpressions"][0]["values"] == ["2", "true"]
    assert spec["securityContext"].items() >= {("runAsUser", 1000680000), ("runAsNonRoot", True)}
    peer = {"podSelector": {"matchLabels": {"tier": "1"}}}
    (rule,) = (each for each in rules if peer in each["from"])
    assert {"port": 8002} in rule["ports"]
