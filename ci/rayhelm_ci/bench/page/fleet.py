"""Each page's time with a large fleet of STAND-INS, and what open pages ask of the API server."""

import os
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil
from playwright.sync_api import Browser, Page

from rayhelm.clients.kube import RAYCLUSTERS, RAYRUNS, Kube
from rayhelm_ci.page.browser import served
from rayhelm_ci.page.scene import stand_in_namespace

_RUNS_EACH = 10
_OPEN_SECONDS = 60
# By the browser's clock, from the start of the navigation to the frame after the content.
_PAINTED = "new Promise((done) => requestAnimationFrame(() => done(performance.now() / 1000)))"


def measure(browser: Browser, clusters: int, repeats: int) -> None:
    with (
        stand_in_namespace(clusters, _RUNS_EACH) as namespace,
        tempfile.TemporaryDirectory() as tmp,
    ):
        calls, context = Path(tmp, "calls"), browser.new_context()
        context.set_default_timeout(120_000)
        tab, paths, began = context.new_page(), _paths(namespace), time.monotonic()
        counted = ["-m", "rayhelm_ci.bench.page.counted", str(calls)]
        with served("-n", namespace, program=counted) as ui:
            tab.goto(ui.address)
            tab.wait_for_selector("tbody")
            print(f"From the command to its clusters: {time.monotonic() - began:.1f} s")
            _open(tab, f"{ui.origin}/runs", "tbody")
            print(f"And to its runs: {time.monotonic() - began:.1f} s")
            print(f"Calls to start: {_verbs(calls)}")
            process = psutil.Process(ui.process.pid)
            print(f"Seconds a page: first, median and highest of {repeats}, and the command's CPU")
            for name, (path, content) in paths.items():
                used = sum(process.cpu_times()[:2])
                times = [_open(tab, ui.origin + path, content) for _ in range(repeats)]
                cpu = (sum(process.cpu_times()[:2]) - used) / repeats
                figures = times[0], statistics.median(times), max(times), cpu
                print(f"  {name:16}", *(f"{each:5.2f}" for each in figures))
            print(f"Load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
            tabs = [tab, *(context.new_page() for _ in range(3))]
            for each, name in zip(tabs, ["a cluster", "clusters", "runs", "cost"], strict=True):
                _open(each, ui.origin + paths[name][0], paths[name][1])
            before = _verbs(calls)
            process.cpu_percent()
            delays = _change_for_a_while(tab, namespace)
            print(f"Calls with 4 pages open for {_OPEN_SECONDS} s: {_verbs(calls) - before}")
            print(f"From a change to the page, median of {len(delays)}:", end=" ")
            print(f"{statistics.median(delays):.2f} s")
            print(f"CPU meanwhile: {process.cpu_percent():.0f}% of a core")
            print(f"Memory: {process.memory_info().rss / 2**20:.0f} MiB")
        context.close()


def _paths(namespace: str) -> dict[str, tuple[str, str]]:
    """Each page's address, and what only its finished content has."""
    runs = next(Kube.connect().pages(RAYRUNS, namespace))["items"]
    run = next(each["metadata"]["name"] for each in runs if "log" in each["status"])
    return {
        "clusters": ("/clusters", "tbody"),
        "a cluster": (f"/clusters/{namespace}/training", "#events tbody"),
        "a service": (f"/clusters/{namespace}/chat", "#applications"),
        "runs": ("/runs", "tbody"),
        "runs, filtered": ("/runs?state=Failed&search=train&order=-cost", "tbody"),
        "a run": (f"/runs/{namespace}/{run}", ".lines div"),
        "cost": ("/cost", ".days"),
        "cost of a week": ("/cost?since=6d", ".days"),
    }


def _open(tab: Page, address: str, content: str) -> float:
    tab.goto(address, wait_until="commit")
    tab.wait_for_function("(x) => document.querySelector(x)", arg=content)
    return float(tab.evaluate(_PAINTED))


def _change_for_a_while(tab: Page, namespace: str) -> list[float]:
    """Changes a cluster's status about every two seconds, and waits for its page to show that."""
    kube, deadline, delays = Kube.connect(), time.monotonic() + _OPEN_SECONDS, list[float]()
    cluster = kube.get(RAYCLUSTERS, namespace, "training") or {}
    while (began := time.monotonic()) < deadline:
        mark = f"change-{len(delays)}"
        kube.set_status(cluster, cluster["status"] | {"rayVersion": mark})
        tab.wait_for_function("(x) => document.body.textContent.includes(x)", arg=mark)
        delays.append(time.monotonic() - began)
        time.sleep(max(2 - delays[-1], 0))
    return delays


def _verbs(calls: Path) -> Counter[str]:
    return Counter(calls.read_text().split())
