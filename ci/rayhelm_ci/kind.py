"""A one-node Kubernetes in Docker, through kind."""

from pathlib import Path

from rayhelm_ci import tools
from rayhelm_ci.common import BIN, CI, CLUSTER_DIR, KUBECONFIG, digest, run

NAME = f"rayhelm-{digest(str(CLUSTER_DIR))}"


def is_up() -> bool:
    return (
        KUBECONFIG.exists()
        and (BIN / "kind").exists()
        and NAME in run("kind", "get", "clusters").split()
    )


def up() -> None:
    down()
    KUBECONFIG.parent.mkdir(parents=True, exist_ok=True)
    run(
        *("kind", "create", "cluster", "--name", NAME, "--kubeconfig", KUBECONFIG),
        *("--image", f"kindest/node:v{tools.KUBERNETES}", "--config", CI / "kind.yaml"),
        *("--wait", "5m"),
    )


def down() -> None:
    tools.ensure("kind")
    run("kind", "delete", "cluster", "--name", NAME, "--kubeconfig", KUBECONFIG)
    KUBECONFIG.unlink(missing_ok=True)


def command_prefix() -> list[str]:
    return []


def images() -> list[str]:
    ctr = ("docker", "exec", f"{NAME}-control-plane", "ctr", "--namespace=k8s.io")
    return run(*ctr, "images", "list", "--quiet").split()


def load(archive: Path) -> None:
    run("kind", "load", "image-archive", archive, "--name", NAME)
