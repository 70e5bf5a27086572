"""Watches of the real API server. ApiProxy stands in for the network's faults."""

import logging
import threading
from contextlib import contextmanager

import pytest

from rayhelm.clients.kube import PODS, RAYCLUSTERS, Kube, client
from rayhelm.clients.kube.watcher import Watcher
from support.api_proxy import ApiProxy
from support.objects import account, admin, create, grant, pod_spec, rule
from support.shell import wait_until


class View:
    def __init__(self):
        self.names, self.events, self.lists = set(), [], 0

    def on_list(self, objects):
        self.names = {each["metadata"]["name"] for each in objects}
        self.lists += 1

    def on_event(self, change, obj):
        name = obj["metadata"]["name"]
        self.events.append((change, name))
        (self.names.discard if change == "DELETED" else self.names.add)(name)

    def becomes(self, *names):
        until(lambda: self.lists and self.names == set(names), f"a view of {names}")


def until(condition, what):
    return wait_until(condition, what, timeout=90, interval=0.05)


@contextmanager
def watching(namespace, kubeconfig, view=None, kind=PODS, **options):
    view = view or View()
    kube = Kube.connect(kubeconfig=kubeconfig)
    watcher = Watcher(kube, kind, namespace.name, "seen", view.on_list, view.on_event, **options)
    watcher.start()
    try:
        yield view
    finally:
        watcher.stop()


def add(namespace, name):
    create(namespace, PODS, name, {"seen": "yes"}, spec=pod_spec())


def watches(proxy):
    return [call for call in proxy.calls if call.is_watch]


def logged(caplog):
    return [record.getMessage() for record in caplog.records if record.name == "rayhelm.kube"]


@pytest.fixture
def proxy(tmp_path, caplog):
    caplog.set_level(logging.INFO, "rayhelm.kube")
    with ApiProxy(tmp_path) as running:
        yield running


def test_a_list_then_events_then_a_prompt_stop(namespace):
    add(namespace, "a")
    before = set(threading.enumerate())
    with watching(namespace, None, window_seconds=3600) as view:
        view.becomes("a")
        create(namespace, PODS, "unselected", spec=pod_spec())
        add(namespace, "b")
        admin().delete(PODS, namespace.name, "a")
        view.becomes("b")
        (thread,) = (t for t in set(threading.enumerate()) - before if t.name == "watch-pods")
    assert (view.events[0], view.events[-1], view.lists) == (("ADDED", "b"), ("DELETED", "a"), 1)
    until(lambda: not thread.is_alive(), "the thread's end")


def test_an_outage_loses_no_event_and_logs_once(namespace, proxy, caplog):
    with watching(namespace, proxy.kubeconfig) as view:
        until(lambda: watches(proxy), "a watch")
        proxy.cut()
        add(namespace, "a")
        until(lambda: len(watches(proxy)) >= 5, "some retries")
        proxy.restore()
        view.becomes("a")
        until(lambda: len(logged(caplog)) > 1, "the end in the log")
    failed, recovered = logged(caplog)
    assert "Cannot reach" in failed
    assert recovered == "Watching pods works again."
    assert view.lists == 1
    assert watches(proxy)[4].at - watches(proxy)[3].at >= 0.5, "It backs off."


def test_a_silent_watch_is_replaced(namespace, proxy):
    with watching(namespace, proxy.kubeconfig, window_seconds=2) as view:
        add(namespace, "a")
        view.becomes("a")
        until(lambda: watches(proxy), "a watch")
        proxy.freeze()
        add(namespace, "b")
        view.becomes("a", "b")


def test_bookmarks_move_a_quiet_watch_on(namespace, proxy, caplog):
    with watching(namespace, proxy.kubeconfig, window_seconds=4) as view:
        first = until(lambda: watches(proxy), "a watch")[0].query["resourceVersion"]
        create(namespace, PODS, "unselected", spec=pod_spec())
        until(lambda: watches(proxy)[-1].query["resourceVersion"] != first, "a newer version")
    assert (view.lists, view.events) == (1, [])


def test_410_lists_again_without_a_word(namespace, proxy, caplog):
    create(namespace, RAYCLUSTERS, "a", {"seen": "yes"}, spec={})
    proxy.expire_watches()
    with watching(namespace, proxy.kubeconfig, kind=RAYCLUSTERS) as view:
        until(lambda: view.lists == 2, "a second list")
        create(namespace, RAYCLUSTERS, "b", {"seen": "yes"}, spec={})
        view.becomes("a", "b")
    assert logged(caplog) == []


def test_pages_come_lazily_and_a_list_that_breaks_is_repeated(namespace, proxy, monkeypatch):
    monkeypatch.setattr(client, "PAGE_SIZE", 1)
    for name in "abc":
        add(namespace, name)
    calls_at_start = []

    class Breaking(View):
        def on_list(self, objects):
            calls_at_start.append(len(proxy.calls))
            if len(calls_at_start) == 1:
                proxy.refuse(1, status=410)
            super().on_list(objects)

    with watching(namespace, proxy.kubeconfig, Breaking()) as view:
        view.becomes("a", "b", "c")
    assert (calls_at_start, view.lists) == ([1, 3], 1)


def test_an_event_whose_callback_fails_is_not_lost(namespace):
    class Failing(View):
        def on_event(self, change, obj):
            raise KeyError("a bug")

    with watching(namespace, None, Failing()) as view:
        view.becomes()
        add(namespace, "a")
        view.becomes("a")


def test_a_missing_right_is_named_and_heals(namespace, tmp_path, caplog):
    with watching(namespace, account(namespace, tmp_path, [rule("pods", "list")])) as view:
        until(lambda: logged(caplog), "a warning")
        grant(namespace, [rule("pods", "list watch")])
        add(namespace, "a")
        view.becomes("a")
    assert "may not watch pods" in logged(caplog)[0]
