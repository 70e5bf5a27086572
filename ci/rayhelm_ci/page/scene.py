"""Namespaces for the page to show, which go with their `with` block. Use it inside the cluster."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from rayhelm.clients.kube import RAYRUNS, Kube
from rayhelm_ci import image
from rayhelm_ci.common import ROOT, run, step
from rayhelm_ci.demo import RELEASE, Demo
from rayhelm_ci.page import stand_ins


@contextmanager
def stand_in_namespace(clusters: int, runs_each: int) -> Iterator[str]:
    step(f"Writing {clusters} clusters and {clusters * runs_each} runs, all STAND-INS")
    crds, name = ROOT / "charts/rayhelm/crds", f"stand-ins-{secrets.token_hex(2)}"
    if not (kube := Kube.connect()).has_kind(RAYRUNS, None):
        run("kubectl", "apply", "--server-side", "--force-conflicts", "--filename", crds)
        run("kubectl", "wait", "--for=condition=Established", "--filename", crds)
    run("kubectl", "create", "namespace", name)
    try:
        stand_ins.fill(kube, name, clusters, runs_each)
        yield name
    finally:
        run("kubectl", "delete", "namespace", name, "--wait=false")


@contextmanager
def real_namespace() -> Iterator[str]:
    """With the demo's release: a real operator, and a real Ray head."""
    demo = Demo("helm")
    try:
        demo.install(image.ensure("ray"))
        yield demo.namespace
    finally:
        demo.remove_namespace()


def start_run(namespace: str, name: str, code: str, *flags: str) -> None:
    where = (RELEASE, f"--namespace={namespace}", f"--name={name}")
    run("rayhelm", "run", *where, "--detach", *flags, "--", "python", "-uc", code)
