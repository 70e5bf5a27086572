"""Finds a deleted head that may still write its state, although Kubernetes shows no doubt."""

from dataclasses import replace

from rayhelm.state.pod import OVERDUE_SECONDS, Pod


def doubted_if_lingering(pod: Pod, now: float) -> Pod:
    """A silent node shows only on a pod that was ready. Here the missed deadline stands for that.

    So the head is asked, and ended through Ray, before it is removed by force.
    """
    is_late = pod.deadline is not None and now > pod.deadline + OVERDUE_SECONDS / 2
    return replace(pod, is_unheard=True) if pod.is_head and pod.started and is_late else pod
