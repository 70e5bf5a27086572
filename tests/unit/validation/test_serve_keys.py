"""What the rules and the examples know of Serve, held against real Ray."""

import copy
import importlib
import runpy
import sys
import types
from unittest.mock import MagicMock

import pytest
import ray

from rayhelm.sdk.files import load
from rayhelm.validation.rules import serve_keys
from rayhelm.validation.serve_reader import read_serve_config
from support.random_values import ODD_VALUES, places
from support.release import ROOT
from support.serve_values import FULL_CONFIG

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:ray")
MODELS = {
    "": "ServeDeploySchema",
    "http_options": "HTTPOptionsSchema",
    "grpc_options": "gRPCOptionsSchema",
    "logging_config": "LoggingConfig",
    "applications": "ServeApplicationSchema",
    "deployments": "DeploymentSchema",
    "ray_actor_options": "RayActorOptionsSchema",
    "autoscaling_config": "AutoscalingConfig",
}


@pytest.fixture(scope="module")
def schema():
    """Serve's schema alone, since the tests' Ray comes without Serve's web server."""
    package = types.ModuleType("ray.serve")
    package.__path__ = [f"{ray.__path__[0]}/serve"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "ray.serve", package)
        for name in ("starlette", "starlette.types", "starlette.routing"):
            patch.setitem(sys.modules, name, MagicMock(__path__=[], __spec__=None))
        yield importlib.import_module("ray.serve.schema")


def keys_by_map(shape, name=""):
    if shape and shape.items:
        yield from keys_by_map(shape.items, name)
    elif shape and shape.keys:
        yield name, set(shape.keys)
        for key, inner in shape.keys.items():
            yield from keys_by_map(inner, key)


def test_the_keys_are_rays(schema):
    theirs = {name: set(getattr(schema, model).model_fields) for name, model in MODELS.items()}
    assert dict(keys_by_map(serve_keys.CONFIG)) == theirs


def is_taken(schema, data):
    try:
        schema.ServeDeploySchema.model_validate(copy.deepcopy(data))
    except (ValueError, TypeError, AttributeError):
        return False
    return True


def test_no_type_passes_that_serve_refuses(schema):
    data = copy.deepcopy(FULL_CONFIG)
    del data["http_options"]["ssl_keyfile"], data["http_options"]["ssl_certfile"]
    assert is_taken(schema, data)
    missed = []
    for parent, key in list(places(data)):
        sound = parent[key]
        # Other rules judge what these hold.
        if "s3://" in str(sound) and key in ("working_dir", "py_modules", 0):
            continue
        for parent[key] in ODD_VALUES:
            is_passed = not any(each.is_error for each in serve_keys.check(data))
            missed += [(key, parent[key])] if is_passed and not is_taken(schema, data) else []
        parent[key] = sound
    assert missed == []


@pytest.mark.parametrize("name", ["serve", "serve-gpu"])
def test_serve_takes_the_examples(schema, name):
    checked = load([str(ROOT / "values-examples" / f"{name}.yaml")])
    assert checked.findings == []
    assert is_taken(schema, read_serve_config(checked.clusters[0].serve).data)


def test_the_small_example_holds_an_application(tmp_path, monkeypatch):
    (cluster,) = load([str(ROOT / "values-examples/serve.yaml")]).clusters
    (tmp_path / "greeter.py").write_text(cluster.serve.files["greeter.py"])
    serve = types.SimpleNamespace(deployment=lambda cls: types.SimpleNamespace(bind=cls))
    monkeypatch.setattr(ray, "serve", serve, raising=False)
    app = runpy.run_path(str(tmp_path / "greeter.py"))["app"]
    assert app(types.SimpleNamespace(query_params={"name": "Ada"})) == "Hello, Ada!"
