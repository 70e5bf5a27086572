"""A folder of code on the stock image is deployed, edited and rolled back under a steady load."""

import sys

import pytest

from support.namespace import Namespace
from support.serving import PATIENT_SERVE, Load, RayService
from support.shell import run, wait_until
from support.tenant import RESTRICTED

pytestmark = pytest.mark.alone

APPLICATION = """
import asyncio, importlib, pathlib
from ray import serve

@serve.deployment(max_ongoing_requests=100)
class Greeter:
    def __init__(self):
        total = sum(importlib.import_module(f"shop.parts.p{n}").NUMBER for n in range(27))
        self.words = [pathlib.Path(x).read_text() for x in ("shop/data/größe.txt", "greeting")]
        self.words.append(str(total))

    async def __call__(self, request):
        await asyncio.sleep(0.1)
        return " ".join(self.words)

app = Greeter.bind()
"""
FOLDER = {
    "shop/__init__.py": "",
    "shop/app.py": APPLICATION,
    "shop/data/größe.txt": "small",
    **{f"shop/parts/p{n}.py": f"NUMBER = {n}\r\n" for n in range(27)},
}
VALUES = {
    "restricted": True,
    "podDefaults": {"env": PATIENT_SERVE | {"RAY_SERVE_PROXY_MIN_DRAINING_PERIOD_S": 12}},
    "podTypes": {
        "rayHeadType": {"memory": "4Gi", "rayResources": {"CPU": 0}},
        "cpu": {"memory": "2Gi", "maxWorkers": 1},
    },
    "serve": {
        "config": {"applications": [{"name": "shop", "import_path": "shop.app:app"}]},
        "filesFrom": "greeting",
        "drainSeconds": 10,
    },
}


@pytest.fixture
def project(crd):
    with Namespace(labels=RESTRICTED) as namespace:
        yield namespace


def as_values(tmp_path, files):
    for name, text in files.items():
        (path := tmp_path / "src" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    written = run(sys.executable, "-m", "rayhelm", "files", tmp_path / "src", "--serve").stdout
    (values := tmp_path / "code.yaml").write_text(written)
    return values


def greet_with(project, word):
    kind = {"apiVersion": "v1", "kind": "ConfigMap"}
    project.apply(kind | {"metadata": {"name": "greeting"}, "data": {"greeting": word}})


def test_an_edit_a_rollback_and_an_edited_config_map_lose_no_request(project, tmp_path):
    greet_with(project, "hello")
    release = project.install(VALUES, as_values(tmp_path, FOLDER), flags=["--wait"])
    service = RayService(project, release.name)
    load = Load(service)

    def answers_through(change):
        old = service.wait_settled()
        change()
        wait_until(lambda: old not in service.clusters(), "the old cluster to go")
        service.wait_settled()
        requests = load.take()
        assert [each for each in requests if each.error] == []
        return list(dict.fromkeys(each.answer for each in requests))

    edited = as_values(tmp_path, FOLDER | {"shop/data/größe.txt": "large"})
    first, second = "small hello 351", "large hello 351"

    assert answers_through(lambda: release.upgrade(edited, flags=["--no-hooks"])) == [first, second]
    assert answers_through(lambda: release.helm("rollback", release.name)) == [second, first]
    assert answers_through(lambda: greet_with(project, "hi")) == [first, "small hi 351"]
    copy = f"{service.wait_settled()}-ray-code"
    wait_until(
        lambda: [x for x in project.names("secrets") if x.endswith("-ray-code")] == [copy],
        "the old clusters' copies to go",
    )
