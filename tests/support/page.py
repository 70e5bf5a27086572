"""The real `rayhelm ui`, in a real browser."""

from contextlib import closing, contextmanager

from playwright.sync_api import expect

from rayhelm_ci.page.browser import served
from support.shell import TIMEOUT

expect.set_options(timeout=TIMEOUT * 1000 / 4)


@contextmanager
def tab_of(browser, ui, **options):
    """It has the token. A script's error or a breach of the content policy fails the test."""
    faults = []
    with closing(browser.new_context(base_url=ui.origin, **options)) as context:
        context.set_default_timeout(TIMEOUT * 1000 / 4)
        tab = context.new_page()
        tab.on("pageerror", faults.append)
        tab.on("console", lambda x: "Content Security Policy" in x.text and faults.append(x.text))
        tab.goto(ui.address)
        yield tab
    assert not faults


@contextmanager
def opened(browser, *flags):
    with served(*flags) as ui, tab_of(browser, ui) as tab:
        yield tab


def log_of(tab):
    return tab.get_by_role("region", name="Log")


def confirm(tab, action):
    tab.get_by_role("main").get_by_role("button", name=action).click()
    tab.get_by_role("dialog").get_by_role("button", name=action).click()
