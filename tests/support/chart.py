"""Rendering the chart, and the files that ship beside it."""

import json

import yaml

from support.release import CHART, ROOT, merged
from support.shell import run

EXAMPLES = sorted((ROOT / "values-examples").glob("*.yaml"))
DEPLOY = ROOT / "deploy"
HELMS = ["helm", "helm3"]
WITH_IMAGE = {"operator": {"image": "registry.example/rayhelm:1"}}
BUILT_IN = {"serviceaccounts/default", "configmaps/kube-root-ca.crt"}
_TEXT = "tag:yaml.org,2002:str"


class _Dumper(yaml.SafeDumper):
    """Quotes all text: Helm would read a bare `y` as true and `1e3` as a number."""


class _Loader(yaml.CSafeLoader):
    """Reads a bare `=` as text, as Kubernetes does."""


_Dumper.add_representer(str, lambda dumper, text: dumper.represent_scalar(_TEXT, text, '"'))
_Loader.add_constructor("tag:yaml.org,2002:value", _Loader.construct_scalar)


def template(values=None, *flags, helm="helm", chart=CHART, name="demo", carried=False, **options):
    """The finished `helm template`. Unless `carried`, with an image, which renders less."""
    text = yaml.dump(merged({} if carried else WITH_IMAGE, values or {}), Dumper=_Dumper)
    return run(helm, "template", name, chart, "--values=-", *flags, input=text, **options)


def documents(text):
    return [each for each in yaml.load_all(text, _Loader) if each]


def render(values=None, *flags, **options):
    return documents(template(values, *flags, **options).stdout)


def of_kind(objects, kind):
    """The objects of that kind, by name."""
    return {each["metadata"]["name"]: each for each in objects if each["kind"] == kind}


def hook_of(item):
    return item["metadata"].get("annotations", {}).get("helm.sh/hook")


def as_list(objects):
    """As input for kubectl."""
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": list(objects)})


def remains(namespace):
    """What a namespace holds, of the kinds that a release makes, beside what every one has."""
    kinds = "rayclusters deployments jobs pods services secrets leases serviceaccounts roles"
    kinds += " cronjobs configmaps rayservices rayruns poddisruptionbudgets networkpolicies"
    found = [f"{kind}/{name}" for kind in kinds.split() for name in namespace.names(kind)]
    return [each for each in found if each not in BUILT_IN]
