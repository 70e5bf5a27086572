"""The API's verbs on plain dicts. The generated APIs and models cost too much memory and CPU."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Iterator
from typing import Any
from urllib.request import parse_http_list

from rayhelm.clients.kube.errors import Action, ApiError
from rayhelm.clients.kube.kinds import RAYCLUSTERS, Json, Kind
from rayhelm.clients.kube.transport import TIMEOUT_SECONDS, Transport

PAGE_SIZE = 500
_MERGE_PATCH, _JSON_PATCH = "application/merge-patch+json", "application/json-patch+json"
_METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


class Kube:
    """Synchronous and safe to share between threads. Failures raise `ApiError`."""

    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.namespace = transport.credentials.namespace

    @classmethod
    def connect(
        cls,
        context: str | None = None,
        on_error: Callable[[ApiError], object] | None = None,
        kubeconfig: str | None = None,
    ) -> Kube:
        """`on_error` sees every failed call, retried or not, but not a mere absence."""
        return cls(Transport(context, kubeconfig, on_error))

    def get(
        self, kind: Kind, namespace: str | None, name: str, *, timeout: float = TIMEOUT_SECONDS
    ) -> Json | None:
        action = Action("get", kind.resource, namespace)
        path = kind.path(namespace, name)
        response = self.transport.send(action, path, timeout=timeout, tolerate=[404])
        return None if response.status == 404 else self.transport.decode(action, response.data)

    def list(
        self, kind: Kind, namespace: str | None, selector: str = "", *, name: str = ""
    ) -> builtins.list[Json]:
        pages = self.pages(kind, namespace, selector, name=name)
        return [item for page in pages for item in page["items"]]

    def has_kind(self, kind: Kind, namespace: str | None) -> bool:
        """False where its CRD is missing. A lack of rights shows when the kind is used."""
        action, path = Action("list", kind.resource, namespace), kind.path(namespace)
        response = self.transport.send(action, path, query={"limit": 1}, tolerate=[403, 404])
        return response.status != 404

    def has_group(self, group: str, *, timeout: float = TIMEOUT_SECONDS) -> bool:
        action = Action("get", f"the API group {group}", None)
        response = self.transport.send(action, f"/apis/{group}", timeout=timeout, tolerate=[404])
        return response.status != 404

    def pages(
        self,
        kind: Kind,
        namespace: str | None,
        selector: str = "",
        *,
        name: str = "",
        only_metadata: bool = False,
    ) -> Iterator[Json]:
        """One consistent list, fetched a page at a time as it is consumed."""
        action = Action("list", kind.resource, namespace)
        query = {"labelSelector": selector, "limit": PAGE_SIZE} | only_named(name)
        options = {"accept": _METADATA_LIST} if only_metadata else {}
        while True:
            page = self._call(action, kind.path(namespace), query=query, **options)
            page["items"] = page["items"] or []
            for item in page["items"]:
                # Lists of built-in kinds leave these out of their items.
                item.update(apiVersion=kind.api_version, kind=kind.name)
            yield page
            query["continue"] = page["metadata"].get("continue")
            if not query["continue"]:
                return

    def create(
        self, kind: Kind, obj: Json, dry_run: bool = False, *, timeout: float = TIMEOUT_SECONDS
    ) -> Json:
        namespace = self._namespace_of(obj)
        action = Action("create", kind.resource, namespace)
        query = _ends_within(timeout) | ({"dryRun": "All"} if dry_run else {})
        return self._call(action, kind.path(namespace), query=query, body=obj, timeout=timeout)

    def dry_run(self, kind: Kind, obj: Json) -> builtins.list[str]:
        """Creates `obj` as a dry run, and returns the server's warnings about it."""
        namespace = self._namespace_of(obj)
        action = Action("create", kind.resource, namespace)
        response = self.transport.send(
            action, kind.path(namespace), query={"dryRun": "All"}, body=obj
        )
        # Each reads: 299 - "text"
        warnings = parse_http_list(response.headers.get("Warning", ""))
        return [warning.partition('"')[2].removesuffix('"') for warning in warnings]

    def replace(self, kind: Kind, obj: Json, *, timeout: float = TIMEOUT_SECONDS) -> Json:
        """Fails with 409 when `obj` carries a resourceVersion that is no longer the newest."""
        namespace = self._namespace_of(obj)
        path = kind.path(namespace, obj["metadata"]["name"])
        return self._write(Action("update", kind.resource, namespace), path, obj, timeout)

    def patch(
        self,
        kind: Kind,
        namespace: str,
        name: str,
        merge_patch: Json,
        *,
        timeout: float = TIMEOUT_SECONDS,
    ) -> Json:
        action, path = Action("patch", kind.resource, namespace), kind.path(namespace, name)
        return self._write(action, path, merge_patch, timeout, content_type=_MERGE_PATCH)

    def set_status(
        self,
        obj: Json,
        status: Json,
        *,
        kind: Kind = RAYCLUSTERS,
        version: str | None = None,
        timeout: float = TIMEOUT_SECONDS,
    ) -> Json:
        """Replaces an object's whole status. Fails with 422 on a namesake of another uid.

        With a `version`, it fails with 409 if that is no longer the newest.
        """
        namespace = self._namespace_of(obj)
        action = Action("patch", f"{kind.resource}/status", namespace)
        path = kind.path(namespace, obj["metadata"]["name"]) + "/status"
        steps = [
            {"op": "test", "path": "/metadata/uid", "value": obj["metadata"]["uid"]},
            {"op": "add", "path": "/status", "value": status},
        ]
        if version:
            steps.append({"op": "replace", "path": "/metadata/resourceVersion", "value": version})
        return self._write(action, path, steps, timeout, content_type=_JSON_PATCH)

    def delete(
        self,
        kind: Kind,
        namespace: str,
        name: str,
        uid: str | None = None,
        grace_seconds: int | None = None,
        *,
        resource_version: str | None = None,
        timeout: float = TIMEOUT_SECONDS,
    ) -> bool:
        """False when the object is gone, or no longer has that uid or resourceVersion."""
        response = self.transport.send(
            Action("delete", kind.resource, namespace),
            kind.path(namespace, name),
            query=_ends_within(timeout),
            body={
                "gracePeriodSeconds": grace_seconds,
                "preconditions": {"uid": uid, "resourceVersion": resource_version},
                # A Job's pods would otherwise be orphaned.
                "propagationPolicy": "Background",
            },
            timeout=timeout,
            tolerate=[404, 409],
        )
        return response.status < 300

    def _namespace_of(self, obj: Json) -> str:
        return str(obj["metadata"].get("namespace") or self.namespace)

    def _write(
        self, action: Action, path: str, body: object, timeout: float, **options: str
    ) -> Json:
        query = _ends_within(timeout)
        return self._call(action, path, query=query, body=body, timeout=timeout, **options)

    def _call(self, action: Action, path: str, **options: Any) -> Json:
        response = self.transport.send(action, path, **options)
        answer: Json = self.transport.decode(action, response.data)
        return answer


def only_named(name: str) -> Json:
    """For the query of a list or a watch."""
    return {"fieldSelector": f"metadata.name={name}"} if name else {}


def _ends_within(seconds: float) -> Json:
    """Has the server give a write up when we do, even if it never learns that we have."""
    return {"timeout": f"{round(seconds * 1000)}ms"}
