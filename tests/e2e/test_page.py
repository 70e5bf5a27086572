"""The page on real Ray: a live log, a stop, Ray's dashboard, a sleep, and Serve's replicas."""

import re

import pytest
from playwright.sync_api import expect

from rayhelm_ci.page.browser import chromium
from support.page import confirm, log_of, opened
from support.pods import name_of
from support.ray_runs import Runs
from support.release import ROOT
from support.serving import PATIENT_SERVE, RayService
from support.shell import TIMEOUT, wait_until

WAITS = "echo first; until [ -e /tmp/go ]; do sleep 0.1; done; echo later on; sleep 3600"
GREETER = """
from ray import serve

@serve.deployment
class Greeter:
    def __init__(self):
        print("has begun", flush=True)

    def __call__(self, request):
        print("asked for", request.url.path, flush=True)

app = Greeter.bind()
"""
SLOWLY = {"timeout": TIMEOUT * 1000}


@pytest.fixture
def tab(namespace):
    with chromium() as browser, opened(browser, "-n", namespace.name) as fresh:
        yield fresh


def open_dashboard(tab, head):
    """The list of nodes is not public, so Ray has had its token."""
    with tab.context.expect_page() as popup:
        tab.get_by_role("link", name="Open Ray's dashboard").click()
    dashboard = popup.value
    dashboard.get_by_role("link", name="Cluster", exact=True).click()
    expect(dashboard.get_by_text(head).first).to_be_visible(**SLOWLY)
    return dashboard


def test_a_log_is_live_a_stop_ends_the_run_and_the_dashboard_opens(namespace, tab):
    cluster = namespace.install({}).cluster.wait_ready()
    head, runs = name_of(cluster.head()), Runs(namespace)
    runs.create({"waits": WAITS})

    tab.get_by_role("link", name="demo").click()
    tab.get_by_role("link", name="waits").click()
    expect(log_of(tab).get_by_text("first", exact=True)).to_be_visible(**SLOWLY)
    namespace.exec(head, "touch", "/tmp/go")
    expect(log_of(tab).get_by_text("later on", exact=True)).to_be_visible()
    confirm(tab, "Stop")
    expect(tab).to_have_title(re.compile("waits: Stopped"))
    assert runs.status("waits")["exitCode"] == 130

    tab.get_by_role("link", name="demo").click()
    dashboard = open_dashboard(tab, head)
    assert dashboard.url.startswith(f"http://demo.{namespace.name}.localhost:")
    assert cluster.token() not in str(tab.context.cookies())


@pytest.mark.long
def test_a_cluster_sleeps_under_an_open_page_and_wakes_only_when_asked(namespace, tab):
    cluster = namespace.install({"sleepAfterMinutes": 0.5}).cluster.wait_ready()
    runs = Runs(namespace)
    runs.result(*runs.create({"early": "echo from the record"}))
    tab.get_by_role("link", name="demo").click()
    dashboard = open_dashboard(tab, name_of(cluster.head()))
    expect(tab.get_by_role("button", name="Wake it")).to_be_visible(**SLOWLY)
    wait_until(lambda: not namespace.names("pods", "ray-node-type=head"), "the head to go")

    dashboard.reload()
    expect(dashboard.get_by_text("demo is asleep")).to_be_visible()
    tab.get_by_role("link", name="early").click()
    expect(log_of(tab).get_by_text("from the record", exact=True)).to_be_visible()
    tab.get_by_role("link", name="demo").click()
    assert namespace.get("rayclusters", "demo")["status"]["phase"] == "Sleeping"
    assert not namespace.names("pods", "ray-node-type=head")

    tab.get_by_role("button", name="Wake it").click()
    expect(tab.get_by_role("link", name="Open Ray's dashboard")).to_be_visible(**SLOWLY)
    open_dashboard(tab, name_of(cluster.head()))


@pytest.mark.long
def test_a_replicas_log_is_live(namespace, tab):
    small = {"CPU": None, "maxWorkers": 1, "rayResources": {"CPU": 2}}
    fits = {"podDefaults": {"env": PATIENT_SERVE}, "podTypes": {"cpu": small}}
    code = {"serve": {"files": {"greeter.py": GREETER}}}
    namespace.install(ROOT / "values-examples" / "serve.yaml", fits, code)
    service = RayService(namespace, "demo")
    tab.get_by_role("link", name="demo", exact=True).click()
    service.wait_settled()

    running = tab.locator("#replicas tbody tr", has_text="RUNNING")
    expect(running).to_have_count(2)
    running.first.get_by_role("link").click()
    expect(tab.get_by_role("heading", level=1)).to_contain_text("greeter/Greeter")
    expect(log_of(tab)).to_contain_text("has begun")

    tab.go_back()
    tab.get_by_role("link", name="Logs of all").click()
    ask = "import urllib.request as x; x.urlopen('http://demo-serve-svc:8000/from-the-test')"
    namespace.exec(name_of(service.pods("head")[0]), "python", "-c", ask)
    expect(log_of(tab)).to_contain_text(
        re.compile(r"\[greeter/Greeter \w+\] asked for /from-the-test")
    )
