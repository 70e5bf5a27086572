"""Small wheels of our own, and an index that serves them from a pod."""

import zipfile
from collections import Counter
from pathlib import Path

from rayhelm_ci.bench.packages import index
from support.images import image

USER, PASSWORD = "tester", "a-secret-for-the-index"


def wheel(folder, name, version, *needs, tag="py3-none-any", code=""):
    """Its module has `VERSION`, and its command prints that."""
    info = f"{name}-{version}.dist-info"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    files = {
        f"{name}.py": f"VERSION = {version!r}\ndef main(): print({name!r}, VERSION)\n{code}",
        f"{info}/METADATA": "\n".join([*metadata, *(f"Requires-Dist: {x}" for x in needs), ""]),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name}-version = {name}:main\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{each},,\n" for each in (*files, f"{info}/RECORD"))
    with zipfile.ZipFile(path := Path(folder, f"{name}-{version}-{tag}.whl"), "w") as archive:
        for each, text in files.items():
            archive.writestr(each, text)
    return path


class Index:
    """It asks for a login, which `values` gives the pods from a Secret."""

    def __init__(self, namespace, folder):
        self._namespace, self._folder = namespace, folder
        pod = namespace.start_pod(
            "index",
            image("ray"),
            ["python", "-c", Path(index.__file__).read_text()],
            env=[{"name": "LOGIN", "value": f"{USER}:{PASSWORD}"}],
            readinessProbe={"tcpSocket": {"port": index.PORT}, "periodSeconds": 1},
        )
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "index"}}
        host = pod["status"]["podIP"]
        url = f"http://{USER}:{PASSWORD}@{host}:{index.PORT}/simple"
        namespace.apply({**secret, "stringData": {"PIP_INDEX_URL": url, "PIP_TRUSTED_HOST": host}})
        self.values = {"podDefaults": {"envFrom": [{"secretRef": {"name": "index"}}]}}

    def publish(self, *arguments, **options):
        path = wheel(self._folder, *arguments, **options)
        write = 'mkdir -p "${1%/*}" && printf "$2" >"$1"'
        octal = "".join(f"\\{byte:03o}" for byte in path.read_bytes())
        self._namespace.exec("index", "sh", "-c", write, "sh", index.FOLDER / path.name, octal)

    def switch(self, *, on):
        self._namespace.exec("index", "rm" if on else "touch", index.FOLDER / "off")

    def downloads(self):
        """How often it has sent each, as `name-version`."""
        sent = [x[5:] for x in self._namespace.logs("index").splitlines() if x.startswith("sent ")]
        return Counter("-".join(each.split("-")[:2]) for each in sent)
