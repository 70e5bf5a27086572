"""Cheap objects, and users with few rights, for tests against the API server alone."""

import functools
import json
import os
from pathlib import Path

import yaml

from rayhelm.api import labels
from rayhelm.clients.kube import RAYCLUSTERS, RAYRUNS, RAYSERVICES, Kube
from support.release import CHART
from support.shell import run, wait_until

SERVE = {"serve": {"config": {"applications": [{"name": "greeter", "import_path": "a:app"}]}}}


@functools.cache
def admin():
    return Kube.connect()


def create(namespace, kind, name, tags=None, metadata=None, **body):
    """Creates an object with the labels `tags`, and returns it."""
    metadata = {"name": name, "namespace": namespace.name, "labels": tags or {}, **(metadata or {})}
    manifest = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, **body}
    return admin().create(kind, manifest)


def create_cluster(namespace, name, release=None, status=None, metadata=None):
    tags = {labels.RELEASE: release} if release else {}
    cluster = create(namespace, RAYCLUSTERS, name, tags, metadata, spec={})
    return admin().set_status(cluster, status) if status else cluster


def create_service(namespace, name, release="demo", status=None, **spec):
    tags = {labels.RELEASE: release}
    service = create(namespace, RAYSERVICES, name, tags, spec=SERVE | spec)
    return admin().set_status(service, status, kind=RAYSERVICES) if status else service


def create_member(namespace, service, owner=None, release="demo"):
    """A RayCluster as the RayService of that name makes it."""
    tags = made_by_operator(service, release) | {labels.SERVICE: service}
    metadata = owner and owned_by(owner)
    return create(namespace, RAYCLUSTERS, f"{service}-0a1b2", tags, metadata, spec={})


def create_run(namespace, name, cluster="demo", release=None, status=None):
    tags = {labels.RELEASE: release} if release else {}
    made = create(namespace, RAYRUNS, name, tags, spec={"cluster": cluster, "entrypoint": "true"})
    return admin().set_status(made, status, kind=RAYRUNS) if status else made


def pod_spec(**more):
    """Of a pod that stays Pending, because no scheduler has that name."""
    return {"schedulerName": "none", "containers": [{"name": "main", "image": "none"}], **more}


def made_by_operator(cluster, release):
    return {labels.MANAGED_BY: labels.MANAGER, labels.CLUSTER: cluster, labels.RELEASE: release}


def owned_by(obj):
    owner = {key: obj[key] for key in ("apiVersion", "kind")}
    return {"ownerReferences": [owner | {key: obj["metadata"][key] for key in ("name", "uid")}]}


def rule(resources, verbs, group=""):
    return {"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split()}


@functools.cache
def hook_rules(hook, serve=False, jobs=False, volume=False):
    """The rules of the Role that the chart gives a hook of the release `demo`."""
    values = "--set=operator.image=none" + ",serve.config=any" * serve
    values += ",jobs.once.entrypoint=true" * jobs + ",faultTolerance.volume.size=1Gi" * volume
    rendered = run("helm", "template", "demo", CHART, values).stdout
    roles = (doc for doc in yaml.safe_load_all(rendered) if doc and doc["kind"] == "Role")
    return next(role["rules"] for role in roles if role["metadata"]["name"].endswith(hook))


def account(namespace, folder, rules=(), name="limited"):
    """Makes a ServiceAccount with just these rights, and returns the path of its kubeconfig."""
    namespace.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}})
    if rules:
        grant(namespace, rules, name)
    token = namespace.kubectl("create", "token", name).stdout.strip()
    return kubeconfig(namespace, folder / f"kubeconfig-{name}", {"token": token})


def grant(namespace, rules, name="limited"):
    common = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": name}}
    binding = {
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": namespace.name}],
    }
    namespace.apply(
        common | {"kind": "Role", "rules": list(rules)}, common | {"kind": "RoleBinding"} | binding
    )
    user = f"--as=system:serviceaccount:{namespace.name}:{name}"
    wait_until(
        lambda: (
            rules[0]["resources"][0] in namespace.kubectl("auth", "can-i", "--list", user).stdout
        ),
        "the rights in force",
    )


def kubeconfig(namespace, path, user):
    source = Path(os.environ["KUBECONFIG"])
    cluster = yaml.safe_load(source.read_text())["clusters"][0]["cluster"]
    if authority := cluster.get("certificate-authority"):
        cluster["certificate-authority"] = str(source.parent / authority)
    context = {"cluster": "local", "user": "user", "namespace": namespace.name}
    config = {
        "current-context": "local",
        "clusters": [{"name": "local", "cluster": cluster}],
        "contexts": [{"name": "local", "context": context}],
        "users": [{"name": "user", "user": user}],
    }
    path.write_text(json.dumps(config))
    return str(path)
