"""The mistakes in `serve`. A config without errors is one that the operator can rely on."""

import json
from collections.abc import Iterator
from dataclasses import replace

from rayhelm.api import labels
from rayhelm.api.cluster import Cluster
from rayhelm.api.keys import Keys, entries
from rayhelm.api.serve import Serve, ServeConfig
from rayhelm.validation.findings import Finding, error, has_errors, quoted, warning
from rayhelm.validation.rules import (
    files,
    serve_config,
    serve_keys,
    serve_pods,
    serve_replicas,
    serve_upgrade,
    syntax,
)
from rayhelm.validation.rules.subject import Subject
from rayhelm.validation.serve_reader import read_serve_config
from rayhelm.validation.source import Document, SourceError, read_documents

CONFIG: Keys = ("serve", "config")
# The operator keeps it in an annotation.
MOST_CONFIG_BYTES = 100 * 1024
_SERVICE: Keys = ("serve", "service")


def check(subject: Subject) -> Iterator[Finding]:
    cluster = subject.cluster
    if (serve := cluster.serve) is None:
        return
    if cluster.spec.serving:
        message = "The operator sets this on the clusters that it makes for a RayService."
        yield error("conflicting-keys", ("serving",), message, "Remove it.")
    if name := serve.service.name:
        yield from syntax.SERVICE_NAME.check((*_SERVICE, "name"), "a Service's name", name)
    yield from check_service_name(cluster, {labels.head_service_name(cluster.name): cluster.name})
    yield from syntax.check_annotations(subject.written, (*_SERVICE, "annotations"))
    yield from files.check(("serve",), serve.files, serve.files_from)
    try:
        documents = _documents(serve)
    except SourceError as fault:
        found = fault.finding
        yield _in_line(error(found.code, CONFIG, found.message, found.fix), found.line or 1)
        return
    if documents[1:]:
        message = "This text holds several YAML documents, and Serve takes one."
        fix = "List all applications under one `applications`."
        yield _in_line(error("wrong-type", CONFIG, message, fix), documents[1].line_of(()))
        return
    config = read_serve_config(serve)
    findings = [*_size(config)] or [*serve_keys.check(config.data)]
    # The other rules rely on the types.
    if not has_errors(each for each in findings if each.code != "misspelled-key"):
        findings += serve_config.check(config)
        findings += serve_pods.check_ports(subject, config)
        findings += () if subject.dropped else serve_replicas.check(cluster, config)
        yield from serve_pods.check(subject, config)
        yield from serve_upgrade.check(cluster, config)
    for text in documents:
        findings += (each for each in text.findings if each.code == "duplicate-key")
        findings = [_in_line(each, text.line_of(each.keys)) for each in findings]
    yield from (each.moved_to((*CONFIG, *each.keys)) for each in findings)
    yield from _null_routes(subject)


def check_service_name(cluster: Cluster, owners: dict[str, str]) -> Iterator[Finding]:
    """`owners` gathers which cluster has each Service."""
    if cluster.serve is None:
        return
    name = cluster.serve.service.name or labels.serve_service_name(cluster.name)
    if name in owners:
        message = f"The cluster {owners[name]} already has a Service named {quoted(name)}."
        fix = "Give this one a serve.service.name of its own."
        yield error("name-collision", (*_SERVICE, "name"), message, fix)
    owners.setdefault(name, cluster.name)


def _documents(serve: Serve) -> list[Document]:
    if not isinstance(serve.config, str):
        return []
    return read_documents(serve.config.encode(errors="surrogatepass"), "config")


def _in_line(finding: Finding, line: int) -> Finding:
    message = f"In line {line} of this text: {finding.message}"
    return replace(finding, message=message, file=None, line=None)


def _size(config: ServeConfig) -> Iterator[Finding]:
    try:
        size = len(json.dumps(config.data, allow_nan=False))
    except (TypeError, ValueError):
        message = "This holds a value that JSON cannot, such as an infinite number."
        yield error("wrong-type", (), message, "Put that value in quotes.")
        return
    if size >= MOST_CONFIG_BYTES:
        message = f"As JSON this has {size:,} bytes, and must stay under {MOST_CONFIG_BYTES:,}."
        fix = "Move long texts to the image, or to a ConfigMap that the pods mount."
        yield error("input-too-large", (), message, fix)


def _null_routes(subject: Subject) -> Iterator[Finding]:
    for keys, application in entries(subject.written, (*CONFIG, "applications")):
        if isinstance(application, dict) and application.get("route_prefix", "") is None:
            message = "A null in a manifest counts as absent, so the application gets the route /."
            fix = 'Write `route_prefix: ""`.'
            yield warning("ignored-key", (*keys, "route_prefix"), message, fix)
