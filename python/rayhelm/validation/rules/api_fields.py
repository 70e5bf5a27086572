"""Kubernetes' own fields in the values: their names and their types."""

from collections.abc import Iterator
from dataclasses import replace

from rayhelm.api.api_types import fields_of, misfits
from rayhelm.api.keys import Keys, entries, value_at
from rayhelm.api.merge import Json
from rayhelm.validation.findings import Finding, error, quoted, warning
from rayhelm.validation.rules.subject import POD, Subject
from rayhelm.validation.unknown_keys import near_miss

_IN_A_POD_TYPE: dict[Keys, str] = {
    ("tolerations",): "[]Toleration",
    ("envFrom",): "[]EnvFromSource",
    ("volumes",): "[]Volume",
    ("volumeMounts",): "[]VolumeMount",
    POD: "PodSpec",
}
_IN_A_RELEASE: dict[Keys, str] = {
    ("operator", "tolerations"): "[]Toleration",
    ("operator", "affinity"): "Affinity",
    ("operator", "podSecurityContext"): "PodSecurityContext",
    ("operator", "env"): "[]EnvVar",
}
_EXPECTED = {
    "string": "text",
    "integer": "a whole number",
    "boolean": "true or false",
    "port": "a port's number or name",
    "quantity": "a quantity",
}


def check(subject: Subject) -> Iterator[Finding]:
    written = subject.written
    yield from _fields(written, ("headServicePorts",), "[]ServicePort")
    found = [each for layer in subject.all_layers() for each in _layer(written, layer)]
    # A later layer, or the operator, may replace a value before Kubernetes sees it.
    specs = ({**each.pod["spec"], "restartPolicy": None} for each in subject.cluster.types)
    in_pods = (is_key for spec in specs for _, _, is_key in misfits(spec, "PodSpec"))
    is_harmless = found and all(in_pods)
    yield from (replace(each, severity="warning") if is_harmless else each for each in found)


def check_release(values: Json) -> Iterator[Finding]:
    for keys, form in _IN_A_RELEASE.items():
        yield from _fields(values, keys, form)
    for cluster in ((), *(keys for keys, _ in entries(values, ("clusters",)))):
        for peers in ("clients", "scrapers"):
            yield from _fields(values, (*cluster, "networkPolicy", peers), "[]NetworkPolicyPeer")


def _layer(written: Json, layer: Keys) -> Iterator[Finding]:
    for keys, form in _IN_A_POD_TYPE.items():
        yield from _fields(written, (*layer, *keys), form)
    for keys, entry in entries(written, (*layer, "env")):
        if isinstance(entry, dict):
            is_bare = isinstance(keys[-1], str) and "valueFrom" not in entry
            yield from _fields(written, keys, "EnvVarSource" if is_bare else "EnvVar")


def _fields(data: Json, place: Keys, its_form: str) -> Iterator[Finding]:
    for keys, form, is_key in misfits(value_at(data, place), its_form, place):
        if not is_key:
            expected = "a list" if form.startswith("[]") else _EXPECTED.get(form, "a map")
            message = f"Kubernetes wants {expected} here, not {quoted(value_at(data, keys))}."
            yield error("wrong-type", keys, message, f"Write {expected}.")
            continue
        key = str(keys[-1])
        if meant := near_miss(key, fields_of(form)):
            fix = f"Write {meant}."
        elif form == "PodSpec" and key in fields_of("Container"):
            fix = "Move it into a container."
        elif form == "Container" and key in fields_of("PodSpec"):
            fix = "Move it up, to podConfig.spec."
        else:
            fix = "Correct or remove it, unless your Kubernetes is newer and has it."
        message = f"Kubernetes' {form} has no field {quoted(key)}, so it has no effect."
        yield warning("unknown-field", keys, message, fix)
