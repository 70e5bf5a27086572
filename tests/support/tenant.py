"""Users who have one of the built-in roles in one namespace, and nothing else."""

from support.chart import DEPLOY, documents
from support.pods import name_of
from support.shell import kubectl, wait_until

RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}


def can(namespace, user, verb, resource, *flags):
    asked = namespace.kubectl("auth", "can-i", verb, resource, f"--as={user}", *flags, check=False)
    return asked.stdout.startswith("yes")


def add_tenant(namespace, role="admin", deploy=DEPLOY):
    """Does the administrator's part, and returns the user's name."""
    kubectl("apply", "--server-side", "--force-conflicts", "--filename", deploy / "admin.yaml")
    user = f"tenant-{role}"
    namespace.kubectl("create", "rolebinding", user, f"--clusterrole={role}", f"--user={user}")
    # A controller gathers the aggregated roles, a moment later.
    *_, last = documents((deploy / "admin.yaml").read_text())
    newest = name_of(last)
    own_right = {
        "view": ["list"],
        "edit": ["create"],
        "admin": ["patch", "--subresource=status"],
    }
    for lesser, (verb, *flags) in own_right.items():
        wait_until(
            lambda verb=verb, flags=flags: can(namespace, user, verb, newest, *flags),
            f"the rights of {lesser}",
        )
        if lesser == role:
            break
    return user
