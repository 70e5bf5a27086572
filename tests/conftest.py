"""Fixtures for the layers that run against the local cluster and no other."""

import os
from pathlib import Path

import pytest

from support.images import image
from support.namespace import Namespace
from support.release import CHART
from support.shell import kubectl, wait_until

pytest.register_assert_rewrite("support.scale_from_zero")

TESTS = Path(__file__).parent
NEED_CLUSTER = [TESTS / layer for layer in ("api", "e2e", "nodes", "gitops")]


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="also run the tests marked `long`")
    parser.addoption("--controllers", type=Path, help="the folder with Flux and Argo CD")
    parser.addoption("--kueue-image", help="a Kueue in the local cluster, in place of the stand-in")
    parser.addoption("--kueue-chart", help="the folder of that Kueue's chart")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--long"):
        config.hook.pytest_deselected(items=[x for x in items if x.get_closest_marker("long")])
        items[:] = [x for x in items if not x.get_closest_marker("long")]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    needs_cluster = any(item.path.is_relative_to(layer) for layer in NEED_CLUSTER)
    if needs_cluster and "RAYHELM_LOCAL_CLUSTER" not in os.environ:
        pytest.skip("needs the local cluster: use ci/test, or `ci/cluster run pytest ...`")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped in CI: {report.longrepr}"
    elif report.failed:
        for namespace in Namespace.live:
            report.sections.append((f"namespace {namespace.name}", namespace.describe()))
    return report


@pytest.fixture(scope="session")
def crd():
    """Today's CRDs, installed. Helm would leave older ones in place."""
    assert "RAYHELM_LOCAL_CLUSTER" in os.environ, "Only those layers may use the cluster."
    if "RAYHELM_KEEP_CRDS" not in os.environ:  # Another checkout may need fields of its own.
        kubectl("apply", "--server-side", "--force-conflicts", "--filename", CHART / "crds")
    # `kubectl wait` can fail on a CRD that is too new to have conditions.
    kinds = ",".join(f"{file.stem}.cluster.ray.io" for file in (CHART / "crds").iterdir())
    wait_until(lambda: kubectl("get", kinds, check=False).returncode == 0, "the CRDs")


@pytest.fixture
def namespace(crd):
    with Namespace() as fresh:
        yield fresh


@pytest.fixture(scope="module")
def module_namespace(crd):
    """For a cluster that all tests of a file share."""
    with Namespace() as fresh:
        yield fresh


@pytest.fixture(scope="session")
def operator_image():
    return image("operator")


@pytest.fixture(scope="session")
def ray_image():
    return image("ray")
