"""The two ways in: a pod's supervisor calls the first, and Ray's agent the second."""

from rayhelm.in_pod.packages.of_cluster import install_packages
from rayhelm.in_pod.packages.of_runs import share_environment

__all__ = ["install_packages", "share_environment"]
