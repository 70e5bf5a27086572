"""Jobs that record each of their runs outside Ray, and the Kubernetes Jobs that make them."""

import json
import sys
import zipfile

from rayhelm.api import run_marks
from support.images import image
from support.pods import is_leaving, name_of
from support.shell import run, wait_until

RAYHELM = [sys.executable, "-m", "rayhelm"]
SMALL_PODS = {"hooks": {"resources": {"requests": {"cpu": "5m", "memory": "32Mi"}}}}
# A run is a connection, so that its end is seen however it comes. The answer is its exit code.
_RECORDER = """
import pathlib, select, socketserver, sys

class Run(socketserver.StreamRequestHandler):
    def handle(self):
        name = self.rfile.readline().decode().strip()
        sys.stdout.write(f"{name} began\\n")
        order = pathlib.Path("/tmp", name)
        while not select.select([self.connection], [], [], 0.1)[0]:
            if order.exists() and (code := order.read_bytes()):
                order.unlink()
                self.wfile.write(code)
        sys.stdout.write(f"{name} ended\\n")

socketserver.ThreadingTCPServer(("", 9000), Run).serve_forever()
"""


class Recorder:
    def __init__(self, namespace, node=None):
        self._namespace = namespace
        pod = namespace.start_pod("recorder", image("ray"), ["python", "-uc", _RECORDER], node=node)
        self._address = pod["status"]["podIP"]

    def script(self, name):
        """Bash for a run that goes on until `end` gives it its exit code."""
        return (
            f"exec 3<>/dev/tcp/{self._address}/9000; echo {name} >&3; "
            f"echo {name} waits; read code <&3; echo {name} is done; exit $code"
        )

    def job(self, name, **settings):
        return {"entrypoint": f"exec bash -c '{self.script(name)}'", **settings}

    def events(self, name):
        lines = map(str.split, self._namespace.logs("recorder").splitlines())
        return [words[1] for words in lines if words[0] == name]

    def wait(self, name, count):
        """Waits for that many events, and returns all."""
        wait_until(lambda: len(self.events(name)) >= count, f"{count} events of {name}", interval=1)
        return self.events(name)

    def end(self, name, code=0):
        self._namespace.exec("recorder", "sh", "-c", f"echo {code} > /tmp/{name}")


def runs(count):
    """The events of so many runs that did not overlap."""
    return ["began", "ended"] * count


class Job:
    """The oldest Kubernetes Job of an entry in `jobs`, or the one that is named."""

    def __init__(self, namespace, entry, name=None):
        self._namespace, self._entry = namespace, entry
        self.name = name or wait_until(lambda: self.all_of(namespace, entry), f"a Job {entry}")[0]

    @staticmethod
    def all_of(namespace, entry):
        jobs = namespace.list("jobs", f"cluster.ray.io/job={entry}")
        return [name_of(x) for x in sorted(jobs, key=lambda x: x["metadata"]["creationTimestamp"])]

    def pods(self):
        found = self._namespace.list("pods", f"batch.kubernetes.io/job-name={self.name}")
        return sorted(found, key=lambda pod: pod["metadata"]["creationTimestamp"])

    def log(self):
        return self._namespace.kubectl("logs", name_of(self.pods()[-1]), errors="replace").stdout

    def printed(self):
        """The entrypoint's own lines. Ray buffers its first line, which may land between them."""
        return [line for line in self.log().splitlines() if line.startswith(f"{self._entry} ")]

    def wait_for(self, text):
        """Waits until a running pod has logged the text, and returns that pod."""

        def found():
            for pod in self.pods():
                if pod["status"]["phase"] == "Running" and not is_leaving(pod):
                    log = self._namespace.kubectl("logs", name_of(pod), check=False).stdout
                    return text in log and pod
            return None

        return wait_until(found, f"{text!r} from {self.name}", interval=1)

    def condition(self):
        """`Complete` or `Failed`, once it has ended."""
        conditions = self._namespace.get("jobs", self.name)["status"].get("conditions", [])
        return next((x["type"] for x in conditions if x["type"] in ("Complete", "Failed")), None)

    def record(self):
        """Its RayRun, once the operator has made or found one."""

        def name():
            metadata = self._namespace.get("jobs", self.name)["metadata"]
            return metadata.get("annotations", {}).get(run_marks.RECORD)

        return self._namespace.get("rayruns", wait_until(name, f"the record of {self.name}"))

    def result(self):
        """Waits for the end: the Job's condition, the pod's exit code, state and attempts."""
        ended = wait_until(self.condition, f"the end of {self.name}")
        state = self.pods()[-1]["status"]["containerStatuses"][0]["state"]["terminated"]
        report = json.loads(state["message"])
        return ended, state["exitCode"], report["state"], report["attempts"]


def save_requirements(folder, word):
    """As Windows saves them. They install a local wheel, whose `greeting` prints the word."""
    (folder / "wheels").mkdir(exist_ok=True)
    with zipfile.ZipFile(folder / "wheels/greeting-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("greeting.py", f"print({word!r})")
        info = "greeting-1.dist-info"
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")
    (folder / "base.txt").write_text("greeting==1  # ours\n")
    lines = "# No index here.\n--no-index\n-f wheels\n-r base.txt\n"
    (folder / "requirements.txt").write_text(lines, "utf-8-sig", newline="\r\n")


def rayhelm(namespace, command, *arguments):
    return [*RAYHELM, command, "-n", namespace.name, *map(str, arguments)]


def listed(namespace):
    """What `rayhelm jobs` shows, by id."""
    return {
        x["id"]: x for x in json.loads(run(*rayhelm(namespace, "jobs", "-ojson")).stdout)["runs"]
    }
