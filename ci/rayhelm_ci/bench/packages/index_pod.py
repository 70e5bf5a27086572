"""The package index of a benchmark, in a namespace of its own."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rayhelm.api.template import literal_env
from rayhelm.clients.kube import PODS
from rayhelm_ci.bench.operator.lab import Lab
from rayhelm_ci.bench.packages import index
from rayhelm_ci.common import run

# 400 Mbit/s, for all downloads together.
BYTES_PER_SECOND = 50_000_000
_POD = "index"


@dataclass(frozen=True)
class Index:
    namespace: str
    host: str

    @property
    def variables(self) -> dict[str, str]:
        url = f"http://{self.host}:{index.PORT}/simple"
        return {"PIP_INDEX_URL": url, "PIP_TRUSTED_HOST": self.host, "UV_INDEX_URL": url}

    def downloads(self) -> Counter[str]:
        lines = run("kubectl", "-n", self.namespace, "logs", _POD).splitlines()
        return Counter(line for line in lines if line.startswith("sent "))

    @contextlib.contextmanager
    def off(self) -> Iterator[None]:
        in_pod = ("kubectl", "-n", self.namespace, "exec", _POD, "--")
        run(*in_pod, "touch", index.FOLDER / "off")
        yield
        run(*in_pod, "rm", index.FOLDER / "off")


@contextlib.contextmanager
def serving(lab: Lab, wheels: Path) -> Iterator[Index]:
    container = {
        "name": _POD,
        "image": lab.ray_image,
        "command": ["python", "-c", Path(index.__file__).read_text()],
        "env": literal_env({"BYTES_PER_SECOND": str(BYTES_PER_SECOND)}),
        "readinessProbe": {"tcpSocket": {"port": index.PORT}, "periodSeconds": 1},
    }
    spec = {"containers": [container], "terminationGracePeriodSeconds": 0}
    with lab.namespace() as namespace:
        lab.kube.create(PODS, PODS.manifest({"name": _POD, "namespace": namespace}, spec))
        run("kubectl", "-n", namespace, "wait", "--for=condition=Ready", f"pod/{_POD}")
        run("kubectl", "-n", namespace, "cp", f"{wheels}/.", f"{_POD}:{index.FOLDER}")
        pod = lab.kube.get(PODS, namespace, _POD)
        assert pod
        yield Index(namespace, pod["status"]["podIP"])
