"""Translating text or data without the command line, and reading the result."""

import json

import yaml

from rayhelm.convert import translate
from rayhelm.validation.check_values import check_values
from rayhelm.validation.source import read_documents
from support.release import CASES

IMAGE = "rayproject/ray:2.61.0-py311"
SAMPLES = sorted([*(CASES / "convert").glob("*.yaml"), *CASES.glob("*.yaml")])


def sample(name):
    return yaml.safe_load((CASES / "convert" / f"{name}.yaml").read_text())


class Converted:
    def __init__(self, source, to="values", **options):
        text = source if isinstance(source, str) else json.dumps(source, indent=1)
        translation = translate(read_documents(text.encode(), "in.yaml"), "in.yaml", to, **options)
        self.text, self.notes = translation.text, translation.notes
        self.said = "\n".join(map(str, self.notes))

    @property
    def documents(self):
        return list(yaml.load_all(self.text, yaml.CSafeLoader))

    @property
    def data(self):
        (document,) = self.documents
        return document

    @property
    def clusters(self):
        """As the operator would see these values, which must be valid."""
        clusters, findings = check_values(self.data, "ray")
        assert [str(finding) for finding in findings if finding.is_error] == []
        return clusters

    @property
    def cluster(self):
        (cluster,) = self.clusters
        return cluster

    def note_on(self, key):
        """What the notes say of a key of that name."""
        about = (n for n in self.notes if any(key in place.keys[-2:] for place in n.places))
        return " ".join(note.message for note in about)


def kuberay_group(pod=None, metadata=None, ray=None, **keys):
    size = {"limits": {"cpu": 1, "memory": "2Gi"}}
    container = {"name": "main", "image": IMAGE, "resources": size, **(ray or {})}
    spec = {"containers": [container], **(pod or {})}
    return {"template": {"metadata": metadata or {}, "spec": spec}, **keys}


def kuberay_cluster(head=None, **keys):
    spec = {"headGroupSpec": head or kuberay_group(), **keys}
    return {
        "apiVersion": "ray.io/v1",
        "kind": "RayCluster",
        "metadata": {"name": "c"},
        "spec": spec,
    }
