"""Names that collide, that hold a placeholder, or that Kubernetes or Ray would refuse."""

from collections.abc import Iterator

from rayhelm.api.keys import Keys, entries, value_at
from rayhelm.api.labels import GROUP, OWN_LABELS, kebab
from rayhelm.api.merge import Json
from rayhelm.validation.findings import Finding, error, quoted, warning
from rayhelm.validation.rules import syntax
from rayhelm.validation.rules.subject import POD, Subject

_REDIS_SECRET = ("faultTolerance", "redis", "passwordSecret")
_REFERENCES = [
    (("serviceAccountName",), syntax.OBJECT_NAME, "a ServiceAccount's name"),
    (("imagePullSecret",), syntax.OBJECT_NAME, "a Secret's name"),
    (("auth", "existingSecret"), syntax.OBJECT_NAME, "a Secret's name"),
    (("auth", "existingSecretKey"), syntax.SECRET_KEY, "a Secret's key"),
    ((*_REDIS_SECRET, "name"), syntax.OBJECT_NAME, "a Secret's name"),
    ((*_REDIS_SECRET, "key"), syntax.SECRET_KEY, "a Secret's key"),
]
_VOLUME_SOURCES = {
    "persistentVolumeClaim": "claimName",
    "secret": "secretName",
    "configMap": "name",
}


def check(subject: Subject) -> Iterator[Finding]:
    written = subject.written
    yield from _type_names(subject)
    for keys, form, what in _REFERENCES:
        if name := value_at(written, keys):
            yield from form.check(keys, what, name)
    yield from syntax.check_pull_secrets(written, ("imagePullSecrets",))
    yield from syntax.check_annotations(written, ("headService", "annotations"))
    for layer in subject.all_layers():
        for labels in (("labels",), ("nodeSelector",), ("rayLabels",), (*POD, "nodeSelector")):
            yield from syntax.check_labels(written, (*layer, *labels))
        yield from syntax.check_annotations(written, (*layer, "annotations"))
        for label, _ in entries(written, (*layer, "labels")):
            if label[-1] in OWN_LABELS or str(label[-1]).startswith(f"{GROUP}/"):
                message = f"The label {label[-1]} is the operator's."
                yield warning("ignored-key", label, message, "Use another name.")
        yield from _volumes(written, (*layer, "volumes"))
        metadata = (*layer, "podConfig", "metadata")
        yield from syntax.check_labels(written, (*metadata, "labels"))
        yield from syntax.check_annotations(written, (*metadata, "annotations"))
        yield from syntax.check_pull_secrets(written, (*layer, "imagePullSecrets"))
        secret = (*layer, "imagePullSecret")
        if name := value_at(written, secret):
            yield from syntax.OBJECT_NAME.check(secret, "a Secret's name", name)
        yield from _pod(written, (*layer, *POD))


def check_unique(data: Json, lists: list[Keys], what: str) -> Iterator[Finding]:
    """Judge the entries of lists whose names must be DNS labels, and all differ."""
    seen = set()
    for keys, entry in (each for place in lists for each in entries(data, place)):
        if (name := entry.get("name")) is None:
            continue
        yield from syntax.DNS_LABEL.check((*keys, "name"), f"a {what}'s name", name)
        if name in seen:
            message = f"Two {what}s are named {quoted(name)}."
            yield error("name-collision", (*keys, "name"), message, "Rename or remove one.")
        seen.add(name)


def _type_names(subject: Subject) -> Iterator[Finding]:
    named = list(subject.type_names())
    written = {name for _, name in named}
    taken = {
        kebab(each.name): each.name for each in subject.cluster.types if each.name not in written
    }
    for keys, name in named:
        yield from syntax.WORD.check((*keys, "name"), "a pod type's name", name)
        if (other := taken.get(kebab(name))) is not None:
            message = (
                f"Two pod types are named {quoted(name)}."
                if other == name
                else f"The pod types {quoted(other)} and {quoted(name)} would both name their "
                f"pods <cluster>-{kebab(name)}-xxxxx."
            )
            yield error("name-collision", (*keys, "name"), message, "Rename one of them.")
        taken[kebab(name)] = name


def _pod(written: Json, spec: Keys) -> Iterator[Finding]:
    yield from syntax.check_pull_secrets(written, (*spec, "imagePullSecrets"))
    groups = [(*spec, "containers"), (*spec, "initContainers")]
    yield from check_unique(written, groups, "container")
    yield from _volumes(written, (*spec, "volumes"))
    yield from _objects(written, [(*spec, "serviceAccountName"), (*spec, "priorityClassName")])


def _volumes(written: Json, place: Keys) -> Iterator[Finding]:
    yield from check_unique(written, [place], "volume")
    for volume, _ in entries(written, place):
        yield from _objects(written, [(*volume, *source) for source in _VOLUME_SOURCES.items()])


def _objects(written: Json, references: list[Keys]) -> Iterator[Finding]:
    for keys in references:
        if (name := value_at(written, keys)) and isinstance(name, str):
            yield from syntax.OBJECT_NAME.check(keys, "an object's name", name)
