"""A long log of a real run on real Ray: how soon it shows, and whether the browser stalls."""

import time

from playwright.sync_api import Browser, Page

from rayhelm_ci.common import ScriptError, run, step
from rayhelm_ci.page.browser import served
from rayhelm_ci.page.scene import real_namespace, start_run

_LINE_BYTES = 100
_PRINT = """
for first in range(0, {lines}, 10_000):
    print("\\n".join(f"line {{n:09}} ".ljust({width}, "x") for n in range(first, first + 10_000)))
"""
# The longest time for which the page's own thread could not have answered a key.
_STALLS = """
window.longestStall = 0;
new PerformanceObserver((tasks) => {
  for (const task of tasks.getEntries()) longestStall = Math.max(longestStall, task.duration);
}).observe({ type: "longtask", buffered: true });
"""


def measure(browser: Browser, megabytes: int) -> None:
    lines = megabytes * 10**6 // _LINE_BYTES
    with real_namespace() as namespace, served("-n", namespace) as ui:
        step(f"Printing {megabytes} MB in {lines:,} lines")
        start_run(namespace, "long", _PRINT.format(lines=lines, width=_LINE_BYTES - 1))
        run(
            "kubectl",
            "-n",
            namespace,
            "wait",
            "rayrun/long",
            "--for=condition=Complete",
            "--timeout=5m",
        )
        tab = browser.new_page()
        tab.set_default_timeout(90_000)
        tab.add_init_script(_STALLS)
        tab.goto(ui.address)
        began = time.monotonic()
        tab.goto(f"{ui.origin}/runs/{namespace}/long")
        _report(tab, "Its first lines", "line 0", began)
        _report(tab, "Its last line", f"line {lines - 1:09}", began)
        search = tab.get_by_label("Search the log")
        for what, text, found in (
            ("one line", "line 000000007", "1 of "),
            ("all lines", "XXXX", f"line {lines - 1:09}"),
        ):
            began = time.monotonic()
            search.fill(text)
            _report(tab, f"A search that finds {what}", found, began)
        began = time.monotonic()
        tab.get_by_role("button", name="Start").click()
        _report(tab, "A jump to the start", "line 000000000", began)
        print(f"Longest stall of the browser: {tab.evaluate('longestStall'):.0f} ms (0: below 50)")
        print(f"Elements in the page: {tab.evaluate('document.all.length')}")
        if warnings := tab.locator("log-view .warnings").text_content():
            raise ScriptError(f"The log has not come whole. {warnings}")
        tab.close()


def _report(tab: Page, what: str, text: str, began: float) -> None:
    shows = "(x) => document.querySelector('log-view')?.textContent.includes(x)"
    tab.wait_for_function(shows, arg=text, polling=20)
    seconds = time.monotonic() - began
    said = tab.locator("log-view :is(.count, .warnings, .lines > p)").all_text_contents()
    print(f"{what}: {seconds:.2f} s. The page says:", *said)
