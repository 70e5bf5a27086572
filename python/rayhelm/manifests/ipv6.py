"""Commands as a pod with an IPv6 address runs them. Only the pod knows which family it has."""

import re

from rayhelm.api.commands import with_start_flags

_HEAD_BEFORE_PORT = re.compile(r'("?)\$(?:RAY_HEAD_IP|\{RAY_HEAD_IP\})\1(?=:)')
_ALL_OF_IPV4 = re.compile(r"""(--dashboard-host(?:=|[\s\\]+)["']?)0\.0\.0\.0\b""")


def for_ipv6(command: str, *, is_head: bool) -> str:
    """The variable stays bare, because it is also used without a port, or in brackets already."""
    command = _HEAD_BEFORE_PORT.sub(r"[\g<0>]", command)
    if not is_head:
        return command
    command = _ALL_OF_IPV4.sub(r"\1::", command)
    # Ray prefers any IPv4 address that has a route, even one that serves only to get out.
    (command,) = with_start_flags([command], {"node-ip-address": "--node-ip-address=$RAY_HEAD_IP"})
    return command
