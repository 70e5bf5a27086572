"""Each test runs under both tools, one test at a time, since some remove or replace the CRDs."""

import pytest

from support.gitops.argocd import ArgoCD
from support.gitops.flux import Flux
from support.gitops.processes import Processes
from support.gitops.repository import Repository
from support.release import CHART


@pytest.fixture(scope="session", params=[Flux, ArgoCD], ids=lambda tool: tool.name)
def tool(request, tmp_path_factory):
    folder = request.config.getoption("--controllers")
    assert folder, "Name the folder with the controllers: see docs/development.md."
    with Processes(tmp_path_factory.mktemp(request.param.name)) as processes:
        yield request.param(folder, processes)


@pytest.fixture
def repository(tmp_path):
    with Repository(tmp_path) as served:
        served.publish(CHART)
        yield served


@pytest.fixture
def app(tool, namespace, repository):
    app = tool.app(namespace, repository)
    yield app
    app.abandon()
