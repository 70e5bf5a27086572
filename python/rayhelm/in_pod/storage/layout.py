"""Where things lie, and how the program is reached. Older pods write what a newer command reads.

ROOT/NAMESPACE/CLUSTER/history-days
                       folders/DIGEST/folder.zip
                       packages/LIST-BUILD/build.tar
                       SESSION/job-ID/POD.000000.log    a part of the log
                       SESSION/job-ID/01000000.driver   Ray's number for one of the job's drivers
                       SESSION/workers-01000000/POD.PID.log
"""

from __future__ import annotations

import hashlib
import os
from typing import NamedTuple
from urllib.parse import quote

SETTINGS_VARIABLE = "RAYHELM_STORAGE"
PORT = 29367
DAYS_FILE = "history-days"
# The last part is written again as it grows, so a part is small. All others are full.
PART_BYTES = 256 * 2**10
SHIP_SECONDS = 2
_LONGEST_NAME = 150


class Settings(NamedTuple):
    root: str
    """A URL, or where the claim is mounted."""
    namespace: str
    cluster: str = ""
    session: str = ""
    spec_file: str = ""
    """On the head, its spec as the operator last saw it."""
    default_days: int = 0
    token_digest: str = ""
    """In a pod that only reads. A head asks for Ray's token."""


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def job_folder(cluster: str, session: str, job_id: str) -> str:
    """An id may be any text."""
    name = quote(os.fsencode(job_id), safe="")
    short = name if len(name) <= _LONGEST_NAME else digest(name.encode())
    return f"{cluster}/{session}/job-{short}"


def workers_folder(cluster: str, session: str, driver: str) -> str:
    return f"{cluster}/{session}/workers-{driver}"


def folder_key(cluster: str, archive: bytes) -> str:
    return f"{cluster}/folders/{digest(archive)}/folder.zip"


def packages_key(cluster: str, build: str) -> str:
    return f"{cluster}/packages/{build}/build.tar"


def part_name(pod: str, number: int) -> str:
    return f"{pod}.{number:06}.log"
