"""The cleanup hook and `rayhelm cleanup` against a real Redis. test_redis.py has Ray's own keys."""

import uuid

import pytest

from rayhelm.api import labels
from rayhelm.cli.main import main
from rayhelm.clients.kube import JOBS, PODS, SECRETS, Kube
from rayhelm.manifests import Owner, session_of
from rayhelm.manifests.redis_record import redis_record
from rayhelm.validation.check import check_cluster
from rayhelm_hooks.cleanup import Cleanup
from support.images import image
from support.objects import account, admin, create, create_cluster, hook_rules, pod_spec
from support.redis_server import PASSWORD, RedisServer
from support.shell import run, wait_until


@pytest.fixture
def hook(namespace, tmp_path, capsys):
    kube = Kube.connect(kubeconfig=account(namespace, tmp_path, hook_rules("cleanup")))

    def run_hook():
        Cleanup(kube, "demo", []).run()
        return capsys.readouterr().out

    return run_hook


def record(redis, name, spec, uid=None):
    """Leaves what an operator and a head would, and returns the session and its key."""
    cluster, _ = check_cluster(name, {"image": image("ray-old"), **spec})
    owner = Owner(name, redis.namespace.name, uid or str(uuid.uuid4()), "demo")
    session = session_of(cluster, owner, "")
    job = admin().create(JOBS, redis_record(cluster, owner, session))["metadata"]
    stamp = {"metadata": {"annotations": {labels.ORIGINAL_UID: job["uid"]}}}
    admin().patch(JOBS, job["namespace"], job["name"], stamp)
    redis.call("hset", f"RAY{session}@KV", "a", "b")
    return session, f"RAY{session}@KV"


def test_the_hook_spares_keys_in_use_and_names_those_that_it_cannot_reach(namespace, hook, capsys):
    redis = RedisServer(namespace)
    live = create_cluster(namespace, "live", "demo")["metadata"]["uid"]
    _, of_live = record(redis, "live", redis.values(), live)
    session, of_orphan = record(redis, "orphan", redis.values())
    head = {labels.COMPONENT: labels.head_service_name("orphan")}
    create(
        namespace, PODS, "head", head, {"annotations": {labels.SESSION: session}}, spec=pod_spec()
    )
    gone, _ = record(redis, "gone", redis.values())
    redis.call("mset", f"{gone}-7", "of an older session", f"copy-of-{gone}", "of the user")
    unreached, of_unreached = record(redis, "unreached", redis.values(f"{redis.ip}:1"))

    said = hook()

    assert redis.stored() == {of_live, of_orphan, of_unreached, f"copy-of-{gone}"}
    assert f"Removed the keys of cluster gone from Redis at {redis.ip}:6379." in said
    assert "its head head has not ended" in said
    assert f"contain {unreached} in Redis at {redis.ip}:1: [Errno 111] Connection refused." in said
    assert "live" not in said

    admin().delete(PODS, namespace.name, "head", grace_seconds=0)
    assert main(["cleanup", "orphan", "--yes", f"--namespace={namespace.name}"]) == 0
    assert "Removed the keys of cluster orphan" in capsys.readouterr().out
    assert redis.stored() == {of_live, of_unreached, f"copy-of-{gone}"}
    assert [name.partition("-")[0] for name in namespace.names("jobs")] == ["live", "unreached"]


@pytest.mark.long
def test_a_password_that_went_with_the_release_does_not_hold_the_hook(namespace, hook):
    redis = RedisServer(namespace)
    _, key = record(redis, "demo", redis.values())
    admin().delete(SECRETS, namespace.name, "redis")

    assert "NOAUTH" in hook()
    assert redis.stored() == {key}
    assert main(["cleanup", "--yes", f"--namespace={namespace.name}"]) == 1


@pytest.mark.long
def test_each_way_in_which_ray_finds_redis_is_followed(namespace, hook, tmp_path):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    made = (
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=any",
        "-keyout",
        key,
        "-out",
        certificate,
    )
    run("openssl", "req", "-x509", *made)
    namespace.kubectl(
        "create",
        "secret",
        "generic",
        "tls",
        f"--from-file={tmp_path}/key",
        f"--from-file={certificate}",
    )
    redis = RedisServer(namespace)
    for path in (key, certificate):
        namespace.write("redis", f"/tmp/{path.name}", path.read_text())
    files = {"cert-file": "certificate", "key-file": "key", "ca-cert-file": "certificate"}
    settings = [word for name, file in files.items() for word in (f"tls-{name}", f"/tmp/{file}")]
    assert redis.call("config", "set", *settings, "tls-port", "6380").strip() == "OK"
    redis.call("acl", "setuser", "ray", "on", ">other", "~*", "+@all")
    flags = ["--replicaof", redis.ip, "6379", "--masterauth", PASSWORD]
    replica = RedisServer(namespace, "replica", flags)
    monitor = f"sentinel monitor main {redis.ip} 6379 1"
    watch = f'echo {monitor} >/tmp/conf; exec redis-server /tmp/conf "$@"'
    command = ["sh", "-c", watch, "-", "--sentinel", "--requirepass", PASSWORD]
    sentinel = namespace.start_pod("sentinel", image("redis"), command)["status"]["podIP"]
    variables = {"CA_CERT": "certificate", "CLIENT_CERT": "certificate", "CLIENT_KEY": "key"}
    with_tls = {
        "env": {f"RAY_REDIS_{name}": f"/tls/{file}" for name, file in variables.items()},
        "volumes": [{"name": "tls", "secret": {"secretName": "tls"}}],
        "volumeMounts": [{"name": "tls", "mountPath": "/tls"}],
    }
    own_start = {
        "headStartRayCommands": ['ray start --head --redis-username=ray --redis-password="$WORD"'],
        "podDefaults": {"env": {"WORD": "other"}},
    }
    record(redis, "tls", redis.values(f"rediss://{redis.ip}:6380") | {"podDefaults": with_tls})
    record(redis, "replica", redis.values(f"{replica.ip}:6379"))
    record(redis, "sentinel", redis.values(f"{sentinel}:26379"))
    record(redis, "flags", redis.values() | own_start)

    said = hook()

    assert (said.count("Removed the keys"), redis.stored()) == (4, set()), said
    wait_until(lambda: len(namespace.names("pods")) == 3, "the pods that removed them to go")
