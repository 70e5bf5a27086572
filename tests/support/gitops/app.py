"""What the tests ask of a release under either tool."""

from dataclasses import dataclass

from support.chart import DEPLOY, documents
from support.jobs import SMALL_PODS
from support.release import merged, small_values
from support.shell import wait_until

HEALTHY, FAILED, UNDER_WAY = "healthy", "failed", "under way"
NAME = "ray"
NO_FINALIZERS = '{"metadata": {"finalizers": null}}'


@dataclass(frozen=True)
class Verdict:
    state: str
    message: str


class App:
    """The release `ray` in one namespace, from a file in deploy/."""

    def __init__(self, tool, namespace, repository):
        self.tool, self.namespace, self.repository = tool, namespace, repository
        self.values = {}

    def install(self, values=None, *, example="", defaults=False, deploy=DEPLOY):
        """`defaults` leaves out all that the example sets beyond the tool's required fields.

        Otherwise the file changes only in its URL, its namespace, and what makes pods fit here.
        """
        objects = documents((deploy / self.EXAMPLE.format(example)).read_text())
        own = self._adapt(objects, defaults)
        small = {"podTypes": {"worker": {"CPU": None, "memory": "1Gi", "maxWorkers": 2}}}
        self.values = merged(merged(own, small_values() | SMALL_PODS | small), values or {})
        self.apply()
        return self

    def change(self, values):
        self.values = merged(self.values, values)
        self.apply()

    def wait(self, state):
        """Waits for that verdict on the latest values and commit, and returns its message."""
        __tracebackhide__ = True
        last = None

        def reached():
            nonlocal last
            self.tool.processes.check_alive()
            last = self.verdict()
            return last.state == state

        try:
            wait_until(reached, f"the release to be {state}", interval=1)
        except AssertionError as error:
            raise AssertionError(f"{error}. It is {last}") from None
        return last.message
