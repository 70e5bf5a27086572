"""The operator's own Python and protocol version do not matter to the cluster."""

from support import scale_from_zero
from support.faults import LONG_GRACE, check_an_evicted_worker_finishes_its_task
from support.images import image


def test_ray_2_10_on_python_3_8_scales_from_zero_and_drains(namespace):
    values = [*scale_from_zero.VALUES, LONG_GRACE, {"image": image("ray-old")}]
    # The same run shows that the carried code needs no newer packages than the manual names.
    values.append({"operator": {"baseImage": image("base-oldest")}})
    release = namespace.install(*values, helm="helm3")
    cluster = release.cluster.wait_ready()

    scale_from_zero.check_growth_from_zero_and_back(cluster)
    check_an_evicted_worker_finishes_its_task(cluster, has_room=True)

    policy = namespace.get("networkpolicies", "demo-ray-default")
    assert policy["spec"]["podSelector"] == {"matchLabels": {"ray-cluster-name": "demo"}}
    [[inside, operator]] = [rule["from"] for rule in policy["spec"]["ingress"]]
    home = {"matchLabels": {"kubernetes.io/metadata.name": namespace.name}}
    assert (inside, operator["namespaceSelector"]) == ({"podSelector": {}}, home)
    assert "no authentication: Ray 2.10.0 ignores the token" in cluster.screen()
    cluster.wait_told("NoAuthentication", "demo-ray-default")

    versions = "import platform, ray; print(ray.__version__, platform.python_version())"
    head = cluster.status()["head"]["pod"]
    assert namespace.exec(head, "python", "-c", versions).stdout.startswith("2.10.0 3.8.")
