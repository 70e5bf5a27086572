"""What the commands that talk to Kubernetes share: kubectl's flags, and finding a cluster."""

import argparse
from dataclasses import dataclass

from pydantic import ValidationError

from rayhelm.errors import UserError
from rayhelm.kube import RAYCLUSTERS, Json, Kube
from rayhelm.spec.status import ClusterStatus


def add_target_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-n", "--namespace", help="the namespace (default: the context's)")
    parser.add_argument("--context", help="the kubeconfig context (default: the current one)")
    parser.add_argument("--kubeconfig", help="the kubeconfig file (default: $KUBECONFIG)")


@dataclass(frozen=True)
class Target:
    kube: Kube
    namespace: str

    @classmethod
    def of(cls, args: argparse.Namespace) -> "Target":
        kube = Kube.connect(args.context, kubeconfig=args.kubeconfig)
        return cls(kube, args.namespace or kube.namespace)

    def clusters(self) -> list[Json]:
        found = self.kube.list(RAYCLUSTERS, self.namespace)
        if not found:
            raise UserError(f"Namespace {self.namespace} has no Ray cluster. Name another with -n.")
        return found

    def cluster(self, name: str) -> Json:
        found = self.kube.get(RAYCLUSTERS, self.namespace, name)
        if found is None:
            others = [
                each["metadata"]["name"] for each in self.kube.list(RAYCLUSTERS, self.namespace)
            ]
            fix = f"It has: {', '.join(others)}." if others else "Name another with -n."
            raise UserError(f"Namespace {self.namespace} has no Ray cluster {name}. {fix}")
        return found


def status_of(cluster: Json) -> ClusterStatus:
    try:
        return ClusterStatus.model_validate(cluster.get("status") or {})
    except ValidationError as error:
        raise UserError(
            f"Cannot read the status of {cluster['metadata']['name']}: another version of the "
            "operator wrote it. Use the rayhelm command of the chart's version."
        ) from error
