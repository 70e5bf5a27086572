"""The place for whole logs and large folders."""

import re
from collections.abc import Iterator

from rayhelm.validation.findings import Finding, error, quoted, warning
from rayhelm.validation.rules.subject import Subject
from rayhelm.validation.rules.syntax import OBJECT_NAME

# No login, query or dot for a folder: smart_open and Ray would each read those in their own way.
_URL = re.compile(r"(s3|gs|az)://[a-z0-9][-a-z0-9._]+(/(?!\.\.?(/|$))[-\w.=+]+)*/?", re.ASCII)
_ACCOUNT = "AZURE_STORAGE_ACCOUNT"


def check(subject: Subject) -> Iterator[Finding]:
    storage = subject.cluster.spec.storage
    if storage is None or any(keys[:1] == ("storage",) for keys in subject.dropped):
        return
    if (storage.claim is None) == (storage.url is None):
        found = "neither `claim` nor `url`" if storage.url is None else "both `claim` and `url`"
        yield error("bad-storage", ("storage",), f"storage has {found}.", "Set one of them.")
    elif storage.claim is not None:
        yield from OBJECT_NAME.check(("storage", "claim"), "a claim's name", storage.claim)
    elif not _URL.fullmatch(url := storage.url or ""):
        shown = "This" if "@" in url or "?" in url else quoted(url)
        fix = (
            "Write s3://BUCKET/FOLDER, gs://BUCKET/FOLDER or az://CONTAINER/FOLDER, with letters, "
            "digits and '-_.=+' in the folder. Credentials and an endpoint go in `podDefaults.env`."
        )
        yield error("bad-storage", ("storage", "url"), f"{shown} is not a storage's URL.", fix)
    elif url.startswith("az://"):
        yield from _check_account(subject)


def _check_account(subject: Subject) -> Iterator[Finding]:
    for pod_type in subject.cluster.types:
        names = {variable["name"] for variable in pod_type.container.get("env", [])}
        if _ACCOUNT not in names and not pod_type.container.get("envFrom"):
            message = f"An az:// URL names no account, and the pods have no {_ACCOUNT}."
            yield warning(
                "no-storage-account", ("storage", "url"), message, "Set it in `podDefaults.env`."
            )
