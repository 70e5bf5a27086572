"""Which versions of Kubernetes the chart accepts."""

import pytest

from support.chart import HELMS, template


@pytest.mark.parametrize("helm", HELMS)
@pytest.mark.parametrize("version", ["v1.27.0-gke.100", "v1.30.2-eks-1234", "v1.31.4+k3s1"])
def test_a_vendors_version_is_accepted(helm, version):
    assert "kind: RayCluster" in template({}, f"--kube-version={version}", helm=helm).stdout


@pytest.mark.parametrize("helm", HELMS)
def test_a_version_that_is_too_old_is_refused(helm):
    done = template({}, "--kube-version=v1.26.15", helm=helm, check=False)
    assert "requires kubeVersion: >=1.27.0-0" in done.stderr
