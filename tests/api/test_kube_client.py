"""The client against the real API server. ApiProxy stands in for the network's faults."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from rayhelm.clients.kube import (
    CONFIGMAPS,
    PODS,
    RAYCLUSTERS,
    SECRETS,
    ApiError,
    Kind,
    Kube,
    client,
)
from support.api_proxy import ApiProxy
from support.objects import account, admin, create, create_cluster, kubeconfig, pod_spec, rule
from support.shell import run, wait_until


@pytest.fixture
def proxy(tmp_path):
    with ApiProxy(tmp_path) as running:
        yield running


def test_an_object_from_creation_to_deletion(namespace):
    kube, space = admin(), namespace.name
    assert kube.get(CONFIGMAPS, space, "a") is None
    first = create(namespace, CONFIGMAPS, "a", data={"x": "1", "y": "ü $(X)"})
    assert kube.patch(CONFIGMAPS, space, "a", {"data": {"x": None}})["data"] == {"y": "ü $(X)"}
    with pytest.raises(ApiError) as stale:
        kube.replace(CONFIGMAPS, first)
    assert (stale.value.status, stale.value.verb) == (409, "update")
    assert not kube.delete(CONFIGMAPS, space, "a", uid="another")
    assert kube.delete(CONFIGMAPS, space, "a", uid=first["metadata"]["uid"])
    assert not kube.delete(CONFIGMAPS, space, "a")
    kube.create(CONFIGMAPS, {"metadata": {"name": "a", "namespace": space}}, dry_run=True)
    assert kube.get(CONFIGMAPS, space, "a") is None


def test_many_threads_create_and_a_list_pages_through(namespace, monkeypatch):
    with ThreadPoolExecutor(32) as pool:
        list(pool.map(lambda n: create(namespace, CONFIGMAPS, f"m{n:02}", {"a": "b"}), range(64)))
    monkeypatch.setattr(client, "PAGE_SIZE", 10)
    assert len(list(admin().pages(CONFIGMAPS, namespace.name, "a=b"))) == 7
    found = admin().list(CONFIGMAPS, namespace.name, "a=b")
    assert [each["metadata"]["name"] for each in found] == [f"m{n:02}" for n in range(64)]
    assert found[0]["kind"] == "ConfigMap"


def test_a_status_is_replaced_whole_and_never_on_a_namesake(namespace):
    old = create_cluster(namespace, "demo", status={"phase": "Error", "rayVersion": "2.61.0"})
    status = admin().set_status(old, {"phase": "Running"})["status"]
    assert status["phase"] == "Running"
    assert "rayVersion" not in status
    admin().delete(RAYCLUSTERS, namespace.name, "demo")
    create_cluster(namespace, "demo")
    with pytest.raises(ApiError) as refused:
        admin().set_status(old, {"phase": "Running"})
    assert refused.value.status == 422
    assert "phase" not in namespace.cluster("demo").status()


def test_a_missing_right_differs_from_an_admission_refusal(namespace, tmp_path):
    errors = []
    limited = account(namespace, tmp_path, [rule("pods", "create get")])
    kube = Kube.connect(kubeconfig=limited, on_error=errors.append)
    assert kube.namespace == namespace.name
    assert kube.get(PODS, namespace.name, "absent") is None
    with pytest.raises(
        ApiError, match=f"limited may not list secrets in namespace {namespace.name}"
    ):
        kube.list(SECRETS, namespace.name)
    namespace.kubectl(
        "label", "namespace", namespace.name, "pod-security.kubernetes.io/enforce=restricted"
    )

    def refused():
        try:
            kube.create(PODS, {"metadata": {"name": "a"}, "spec": pod_spec()}, dry_run=True)
        except ApiError as error:
            return error

    assert "violates PodSecurity" in wait_until(refused, "Pod Security in force").message
    assert [(e.status, e.verb, e.resource, e.missing_right) for e in errors] == [
        (403, "list", "secrets", True),
        (403, "create", "pods", False),
    ]


def test_an_unknown_kind_asks_for_its_crd(namespace):
    with pytest.raises(ApiError, match=r"things\.absent\.example\. Install its CRD"):
        admin().list(Kind("absent.example/v1", "Thing", "things"), namespace.name)


def test_a_rotated_token_is_picked_up(namespace, tmp_path):
    account(namespace, tmp_path, [rule("pods", "list")])
    token = tmp_path / "token"
    token.write_text("expired")
    kube = Kube.connect(kubeconfig=kubeconfig(namespace, tmp_path / "k", {"tokenFile": "token"}))
    with pytest.raises(ApiError, match="does not accept the credentials"):
        kube.list(PODS, namespace.name)
    token.write_text(namespace.kubectl("create", "token", "limited").stdout + "\n")
    assert kube.list(PODS, namespace.name) == []


def test_429_is_retried_no_sooner_than_asked(proxy):
    proxy.refuse(2, retry_after=1)
    assert Kube.connect(kubeconfig=proxy.kubeconfig).get(PODS, "default", "absent") is None
    first, second, third = (call.at for call in proxy.calls)
    assert min(second - first, third - second) >= 1


@pytest.mark.parametrize(("retry_after", "calls"), [(0, 8), (3600, 1)])
def test_429_is_given_up_on(proxy, retry_after, calls):
    proxy.refuse(100, retry_after=retry_after)
    with pytest.raises(ApiError) as throttled:
        Kube.connect(kubeconfig=proxy.kubeconfig).list(PODS, "default")
    assert (throttled.value.status, len(proxy.calls)) == (429, calls)


def test_a_silent_or_absent_server_is_status_0(proxy):
    kube = Kube.connect(kubeconfig=proxy.kubeconfig)
    kube.get(PODS, "default", "absent")
    proxy.freeze()
    with pytest.raises(ApiError, match="timed out") as silent:
        kube.get(PODS, "default", "absent", timeout=0.5)
    assert kube.get(PODS, "default", "absent") is None
    proxy.cut()
    with pytest.raises(ApiError, match=f"Cannot reach .* at {proxy.url}") as absent:
        kube.list(PODS, "default")
    assert silent.value.status == absent.value.status == 0


def test_no_generated_api_or_model_is_imported():
    code = (
        "import sys; from rayhelm.clients.kube import *; Kube.connect().list(PODS, 'default');"
        "print(*sys.modules)"
    )
    modules = run(sys.executable, "-c", code).stdout.split()
    assert "kubernetes.client.rest" in modules
    generated = ("kubernetes.client.api.", "kubernetes.client.models.")
    assert [name for name in modules if name.startswith(generated)] == []
