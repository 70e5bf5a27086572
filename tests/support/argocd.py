"""A stand-in for Argo CD's controller: its steps, done with real Helm, kubectl and Lua.

It lets `ci/test` hold what tests/gitops has shown with the real one.
"""

import yaml
from lupa import lua51

from support.chart import DEPLOY, as_list, hook_of, render
from support.pods import name_of
from support.release import CHART
from support.shell import wait_until


def health(resource):
    """Runs the shipped check as Argo CD does: in Lua 5.1, without its standard libraries."""
    patch = yaml.safe_load((DEPLOY / "argocd/health.yaml").read_text())
    kind = resource.get("kind", "RayCluster")
    script = patch["data"][f"resource.customizations.health.cluster.ray.io_{kind}"]
    lua = lua51.LuaRuntime()
    evaluate = lua.eval("""function(script, obj)
        return setfenv(assert(loadstring(script)), {obj = obj, ipairs = ipairs, pairs = pairs})()
    end""")
    return dict(evaluate(script, lua.table_from(resource, recursive=True)))


class Application:
    def __init__(self, namespace, name, values, chart=CHART):
        self.namespace, self.name, self.values, self.chart = namespace, name, values, chart

    def sync(self):
        """Pre-install hooks run on every sync, in the order of their weights."""
        hooks = self._rendered("pre-install,pre-upgrade")
        self._run(
            sorted(hooks, key=lambda x: int(x["metadata"]["annotations"]["helm.sh/hook-weight"]))
        )
        return self.apply()

    def apply(self):
        return self._kubectl("apply", self._rendered(None)).stdout

    def drift(self):
        """What a sync would change."""
        done = self._kubectl("diff", self._rendered(None), check=False)
        assert done.returncode in (0, 1), done.stderr
        return done.stdout

    def delete(self, *, cascade, forgets=False):
        """Returns the post-delete hook's log. Argo CD ignores weights there: the Job goes first.

        With `forgets` it leaves the hook's objects, as the real one does now and then.
        """
        if cascade:
            self._kubectl("delete", self._rendered(None), "--cascade=foreground")
        hooks = self._rendered("post-delete")
        for hook in hooks:
            hook["metadata"]["annotations"]["argocd.argoproj.io/tracking-id"] = self.name
        return self._run(sorted(hooks, key=lambda hook: hook["kind"] != "Job"), forgets=forgets)

    def _rendered(self, hook):
        where = f"--namespace={self.namespace.name}"
        objects = render(self.values, where, name=self.name, chart=self.chart, carried=True)
        return [each for each in objects if hook_of(each) == hook]

    def _run(self, hooks, forgets=False):
        self._kubectl("create", hooks)
        [job] = [name_of(hook) for hook in hooks if hook["kind"] == "Job"]

        def ended():
            status = self.namespace.get("jobs", job)["status"]
            return status if status.get("succeeded") or status.get("failed") else None

        status = wait_until(ended, f"the end of {job}")
        log = self.namespace.logs(f"job/{job}")
        assert status.get("succeeded"), log
        if not forgets:
            self._kubectl("delete", hooks, "--cascade=foreground", "--ignore-not-found")
        return log

    def _kubectl(self, verb, objects, *flags, **options):
        return self.namespace.kubectl(
            verb, "--filename=-", *flags, input=as_list(objects), **options
        )
