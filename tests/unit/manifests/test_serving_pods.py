"""What the pods of a RayService have beyond those of any cluster."""

from rayhelm.manifests import manifests
from rayhelm.validation.check import check_cluster


def built(**spec):
    serve = {"config": {"applications": [{"import_path": "a:b"}]}}
    cluster, findings = check_cluster("api", {"serve": serve, "podTypes": [{"name": "w"}], **spec})
    assert cluster, findings
    head_service, head, worker, *_ = manifests(cluster, "team")
    return head_service, head["spec"]["containers"][0], worker["spec"]["containers"][0]


def test_the_users_own_port_for_the_proxy_is_declared_once_and_still_found():
    ray = {
        "ports": [{"name": "http", "containerPort": 8000, "hostPort": 80}],
        "livenessProbe": {"tcpSocket": {"port": "http"}},
    }
    service, *containers = built(
        podDefaults={"podConfig": {"spec": {"containers": [ray]}}},
        headServicePorts=[{"name": "web", "port": 80, "targetPort": "http"}],
    )

    for container in containers:
        assert [x for x in container["ports"] if x["containerPort"] == 8000] == [
            {"name": "proxy-serve", "containerPort": 8000, "hostPort": 80}
        ]
        assert container["livenessProbe"]["tcpSocket"] == {"port": 8000}
    assert {x["name"]: x["targetPort"] for x in service["spec"]["ports"]}["web"] == 8000


def test_an_image_cannot_turn_haproxy_on():
    for container in built()[1:]:
        assert {"name": "RAY_SERVE_ENABLE_HA_PROXY", "value": "0"} in container["env"]
