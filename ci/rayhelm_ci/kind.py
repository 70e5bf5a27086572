"""Kubernetes in Docker, through kind."""

from pathlib import Path

import yaml

from rayhelm_ci import tools
from rayhelm_ci.common import BIN, CI, CLUSTER_DIR, KUBECONFIG, ScriptError, digest, run

NAME = f"rayhelm-{digest(str(CLUSTER_DIR))}"


def is_up() -> bool:
    return (
        KUBECONFIG.exists()
        and (BIN / "kind").exists()
        and NAME in run("kind", "get", "clusters").split()
    )


def up(count: int, kube_router: Path | None) -> None:
    if kube_router:
        raise ScriptError("kind enforces NetworkPolicy by itself. Leave --kube-router out.")
    down()
    KUBECONFIG.parent.mkdir(parents=True, exist_ok=True)
    config = yaml.safe_load((CI / "kind.yaml").read_text())
    # Of several, each must be able to die without the control plane, which then takes no pods.
    roles = ["control-plane", *["worker"] * (count if count > 1 else 0)]
    run(
        *("kind", "create", "cluster", "--name", NAME, "--kubeconfig", KUBECONFIG),
        *("--image", f"kindest/node:v{tools.KUBERNETES}", "--config=-", "--wait=5m"),
        input=yaml.safe_dump(config | {"nodes": [{"role": role} for role in roles]}),
    )


def down() -> None:
    tools.ensure("kind")
    run("kind", "delete", "cluster", "--name", NAME, "--kubeconfig", KUBECONFIG)
    KUBECONFIG.unlink(missing_ok=True)


def nodes() -> list[str]:
    names = sorted(run("kind", "get", "nodes", "--name", NAME).split())
    return [name for name in names if "-worker" in name] or names


def enforces_network_policies() -> bool:
    return True


def start_node(name: str) -> None:
    run("docker", "start", name)


def stop_node(name: str) -> None:
    run("docker", "kill", name)


def command_prefix() -> list[str]:
    return []


def on_node(name: str) -> list[str]:
    return ["docker", "exec", "--interactive", name]
