"""The page in Chromium. No operator runs, so the tests and the STAND-INS write each status."""

import re
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

from rayhelm.api import run_marks
from rayhelm.api.times import timestamp
from rayhelm.clients.kube import RAYCLUSTERS, RAYRUNS
from rayhelm_ci.page import stand_ins
from rayhelm_ci.page.browser import chromium, served
from support.api_proxy import ApiProxy
from support.objects import (
    account,
    admin,
    create,
    create_cluster,
    create_run,
    create_service,
    grant,
    rule,
)
from support.page import confirm, log_of, opened, tab_of
from support.shell import wait_until

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
READING = "get list watch"


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def place(module_namespace):
    stand_ins.fill(admin(), module_namespace.name, clusters=7, runs_each=9)
    return module_namespace


@pytest.fixture(scope="module")
def ui(place):
    with served("-n", place.name) as running:
        yield running


@pytest.fixture
def tab(browser, ui):
    with tab_of(browser, ui) as fresh:
        yield fresh


def rows(within):
    return within.locator("tbody tr")


def ended(log, **more):
    then = timestamp(time.time() - 3600)
    attempt = {"id": "a", "cluster": "gone", "head": "h", "sent": then, "started": then}
    attempts = [attempt | {"ended": then, "exitCode": 3}]
    status = {"state": "Failed", "exitCode": 3, "tries": 1, "started": then, "ended": then}
    return status | {"attempts": attempts, "log": log, **more}


def test_the_token_leaves_the_address_and_no_other_browser_or_site_gets_in(browser, ui, tab):
    assert tab.url == f"{ui.origin}/clusters"
    answer = tab.goto("/runs?state=Failed")
    assert answer.ok
    assert "default-src 'none'" in answer.headers["content-security-policy"]
    assert tab.request.post("/runs/a/b/stop", headers={"Origin": "http://else.test"}).status == 403
    stranger = browser.new_page()
    assert stranger.goto(tab.url).status == 401
    assert "rayhelm ui" in stranger.content()
    stranger.close()


def test_clusters_say_what_is_wrong_and_update_while_one_types(place, tab):
    expect(rows(tab).first).to_contain_text(re.compile("etl.*Error.*cannot be pulled", re.S))
    tab.keyboard.press("/")
    tab.keyboard.type("late")
    expect(tab.get_by_text("No cluster matches")).to_be_visible()

    made = create_cluster(place, "latecomer", status={"phase": "Updating"})
    expect(rows(tab)).to_have_text([re.compile("latecomer.*Updating", re.S)])
    expect(tab.get_by_role("searchbox")).to_be_focused()
    link = tab.get_by_role("link", name="latecomer")
    link.focus()
    admin().set_status(made, {"phase": "Running"})
    expect(rows(tab)).to_contain_text(["Running"])
    assert tab.url.endswith("/clusters?search=late")

    tab.keyboard.press("Enter")
    expect(tab.get_by_role("heading", level=1)).to_have_text("latecomer")
    admin().delete(RAYCLUSTERS, place.name, "latecomer")
    expect(tab.get_by_text("has no Ray cluster latecomer")).to_be_visible()


def test_a_cluster_and_a_service_show_their_parts(place, tab):
    tab.get_by_role("link", name="training").click()
    expect(tab.locator("#waiting")).to_contain_text("gpu is at its maxWorkers (4)")
    expect(rows(tab.locator("#pods"))).to_contain_text(["cpu", "gpu"])
    expect(rows(tab.locator("#events"))).to_contain_text(["Launched", "HeadReady"])

    tab.goto(f"/clusters/{place.name}/chat")
    expect(tab.get_by_role("progressbar")).to_have_attribute("value", "50")
    expect(rows(tab.locator("#applications"))).to_contain_text(["/v1", "2 of 2", "3 of 4"])

    tab.goto(f"/clusters/{place.name}/notebooks")
    expect(tab.get_by_role("button", name="Wake it")).to_be_visible()
    tab.goto(f"{tab.url}/dashboard")
    expect(tab.get_by_text("notebooks is asleep")).to_be_visible()


def test_a_canary_is_shown_beside_the_old_version(browser, namespace):
    def version(name, percent, **requests):
        return {"name": name, "state": "Serving", "capacityPercent": percent, "requests": requests}

    old = version("old", 75, count=5400, errors=3, medianMs=108, p95Ms=1218)
    rollout = {"strategy": "NewCluster", "cluster": "next", "percent": 25, "isHeld": True}
    rollout |= {"since": timestamp(time.time()), "waitingFor": "`rayhelm promote api`"}
    serve = {"clusters": [old, version("next", 25, count=0, errors=0)], "rollout": rollout}
    create_service(namespace, "api", status={"observedGeneration": 1, "serve": serve})

    with opened(browser, "-n", namespace.name) as tab:
        tab.goto(f"/clusters/{namespace.name}/api")
        expect(tab.locator("#rollout")).to_contain_text("held until rayhelm promote api")
        shown = ["old 5,400 3 108 ms 1,218 ms", "next new 0 0"]
        expect(rows(tab.locator("#requests"))).to_have_text(shown)


def test_runs_are_filtered_ordered_and_paged_by_their_address(tab):
    tab.goto("/runs")
    expect(rows(tab)).to_have_count(50)
    tab.get_by_role("link", name="Next").click()
    expect(tab.get_by_text(re.compile(r"51 to (\d+) of \1"))).to_be_visible()

    tab.get_by_label("Cluster").select_option("training")
    expect(rows(tab)).to_have_count(9)
    expect(rows(tab)).to_contain_text(["Running", "Running", "Number 1", "Number 2"])
    tab.get_by_label("State").select_option("Running")
    expect(rows(tab)).to_have_count(2)
    tab.get_by_role("table").get_by_role("link", name="Cost").click()
    tab.wait_for_url("**/runs?cluster=training&state=Running&order=-cost")
    dearer, cheaper = map(float, tab.locator("[data-label=cost]").all_inner_texts())
    assert dearer > cheaper

    assert tab.goto("/runs?since=soon").status == 400
    expect(tab.get_by_text("soon is not a time")).to_be_visible()


def test_a_log_slides_is_searched_and_stays_text(place, tab):
    log = "".join(f"line {n}\n" for n in range(1, 2001)) + f"\x1b[31m{MARKUP}\x1b[0m\n"
    made = create(place, RAYRUNS, "long", spec={"cluster": "gone", "entrypoint": MARKUP})
    admin().set_status(made, ended(log, message=MARKUP, by=MARKUP), kind=RAYRUNS)
    tab.goto(f"/runs/{place.name}/long")

    def line(number):
        return log_of(tab).get_by_text(f"line {number}", exact=True)

    log_of(tab).scroll_into_view_if_needed()
    expect(log_of(tab).get_by_text(MARKUP, exact=True)).to_be_in_viewport()
    expect(tab.locator("#reason")).to_have_text(MARKUP)
    expect(tab.locator("main img, main b")).to_have_count(0)
    log_of(tab).press("Home")
    expect(line(1)).to_be_in_viewport()
    line(400).scroll_into_view_if_needed()
    expect(line(600)).to_be_attached()
    expect(line(400)).to_be_in_viewport()
    expect(line(1)).not_to_be_attached()

    tab.get_by_label("Search the log").fill("LINE 123")
    expect(tab.get_by_text("11 of 2,001 lines")).to_be_visible()
    log_of(tab).get_by_role("link", name="1234").click()
    expect(line(1240)).to_be_in_viewport()
    tab.reload()
    expect(log_of(tab).locator(".chosen")).to_have_text("1234line 1234")
    with tab.expect_download() as download:
        tab.get_by_role("link", name="Download").click()
    assert Path(download.value.path()).read_text() == log


def test_stop_asks_first_and_run_again_leads_to_the_new_run(place, tab):
    def marks():
        return place.get("rayruns", "busy")["metadata"].get("annotations", {})

    create_run(place, "busy", "batch", status={"state": "Running"})
    tab.goto(f"/runs/{place.name}/busy")
    tab.get_by_role("button", name="Stop").press("Enter")
    expect(tab.get_by_role("dialog")).to_contain_text("Stop busy?")
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("dialog")).to_be_hidden()
    assert run_marks.STOP not in marks()
    namesake = tab.request.post(
        f"{tab.url}/stop?uid=old", headers={"Origin": tab.evaluate("origin")}
    )
    assert (namesake.status, run_marks.STOP in marks()) == (404, False)

    confirm(tab, "Stop")
    expect(tab.get_by_text("has asked to stop it")).to_be_visible()
    assert marks()[run_marks.STOP]

    confirm(tab, "Run again")
    tab.wait_for_url(re.compile("/batch-[0-9a-f]+$"))
    again = place.get("rayruns", tab.get_by_role("heading", level=1).inner_text())
    assert again["spec"] == place.get("rayruns", "busy")["spec"]


def test_each_plot_of_the_cost_adds_up_to_what_was_spent(tab):
    tab.goto("/cost?cluster=notebooks")
    expect(tab.locator(".days g")).to_have_count(31)
    tab.get_by_label("Since").select_option("Last 7 days")
    expect(tab.locator(".days g")).to_have_count(7)

    def amounts(cells):
        return [float(each.replace(",", "")) for each in cells.all_inner_texts()]

    (spent,) = amounts(tab.locator(".figures dd").first)
    plots = [amounts(each.locator("td:nth-child(3)")) for each in tab.locator(".bars").all()]
    assert [sum(each) for each in plots] == pytest.approx([spent] * 4, abs=0.05)


def test_no_page_is_wider_than_a_narrow_window(place, tab):
    run = next(x for x in place.names("rayruns") if x.startswith("train"))
    tab.set_viewport_size({"width": 360, "height": 700})
    own = [f"/clusters/{place.name}/{name}" for name in ("training", "chat")]
    for path in ["/clusters", "/runs", "/cost", f"/runs/{place.name}/{run}", *own]:
        assert tab.goto(path).ok
        boxes = tab.locator("html, .scrolls")
        assert boxes.evaluate_all("(all) => all.every((x) => x.scrollWidth <= x.clientWidth)"), path


def test_pages_only_watch_and_catch_up_after_an_outage(browser, place, tmp_path):
    with ApiProxy(tmp_path) as proxy, served("--kubeconfig", proxy.kubeconfig) as ui:
        with tab_of(browser, ui) as tab:
            expect(tab.get_by_text("In all namespaces", exact=True)).to_be_visible()
            tab.goto(f"/clusters/{place.name}/training")
            # Clusters, services, runs, three Leases, and this namespace's Events.
            wait_until(lambda: sum(x.is_watch for x in proxy.calls) >= 7, "watches", interval=0.05)
            proxy.calls.clear()
            for path in ("/runs", "/cost", f"/clusters/{place.name}/batch"):
                assert tab.goto(path).ok
            create_run(place, "before-outage", "batch")
            expect(tab.get_by_role("link", name="before-outage")).to_be_visible()
            assert [each for each in proxy.calls if not each.is_watch] == []

            proxy.cut()
            expect(tab.get_by_role("alert").first).to_contain_text("catches up by itself")
            expect(tab.get_by_role("link", name="before-outage")).to_be_visible()
            create_run(place, "in-outage", "batch")
            proxy.restore()
            expect(tab.get_by_role("link", name="in-outage")).to_be_visible()
            expect(tab.get_by_role("alert")).to_have_count(0)

            ui.process.terminate()
            expect(tab.get_by_role("alert")).to_contain_text("start it again")
        assert ui.process.wait() == 0


def test_a_tenant_is_told_what_to_do_about_empty_lists_and_missing_rights(
    browser, namespace, tmp_path
):
    own = rule("rayclusters rayservices", READING, "cluster.ray.io")
    with opened(browser, "--kubeconfig", account(namespace, tmp_path, [own])) as tab:
        expect(tab.get_by_text(f"In namespace {namespace.name}")).to_be_visible()
        expect(tab.get_by_text("helm install")).to_be_visible()
        tab.goto("/clusters/elsewhere/demo")
        expect(tab.get_by_text("rayhelm ui -n elsewhere")).to_be_visible()
        tab.goto("/runs")
        expect(tab.get_by_role("alert")).to_contain_text("may not list rayruns")
        expect(tab.get_by_text("No run yet")).to_have_count(0)

        grant(namespace, [rule("rayruns", READING, "cluster.ray.io"), own])
        tab.reload()
        expect(tab.get_by_text("No run yet")).to_be_visible()
        create_run(namespace, "theirs")
        tab.get_by_role("link", name="theirs").click()
        confirm(tab, "Stop")
        expect(tab.get_by_role("alert")).to_contain_text("may not patch rayruns")
