"""A service's files: what the spec asks for now, and the copy that each member keeps.

A copy never changes and goes with its member, so the version that serves can always start again.
"""

import base64
import io
import math
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from rayhelm.api import labels
from rayhelm.api.serve import Serve
from rayhelm.clients.kube import SECRETS, ApiError
from rayhelm.jobs.package import Package
from rayhelm.manifests.serve_code import (
    KEY,
    MOST_ARCHIVE_BYTES,
    archive_files,
    code_digest,
    code_secret,
)
from rayhelm.operator.runtime.api import is_transient
from rayhelm.operator.runtime.controller import Context
from rayhelm.operator.shared.config_maps import files_in
from rayhelm.state.config_map import files_missing
from rayhelm.state.faults import Fault
from rayhelm.state.member import Member
from rayhelm.state.spec import owner_of

_READ_SECONDS, _CHECK_SECONDS = 5, 60


@dataclass(frozen=True)
class Code:
    digest: str | None = None
    """None without files."""
    fault: Fault | None = None


class CodeStore:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._wanted: tuple[Serve | None, float, Code] = None, -math.inf, Code()
        self._archives: dict[str, bytes] = {}
        """By digest."""
        self._checked: dict[str, float] = {}
        """When each member, by its uid, was last seen to have its copy."""

    async def wanted(self, serve: Serve) -> Code:
        (before, read_at, code), now = self._wanted, self._context.env.monotonic()
        if serve is before and not (serve.files_from and now - read_at >= _READ_SECONDS):
            return code
        try:
            code = await self._read(serve)
        except ApiError as error:
            if not is_transient(error):
                code = Code(fault=Fault("ApiRefused", str(error)))
            elif serve is not before:
                raise
        self._wanted = serve, now, code
        return code

    async def supply(self, members: Sequence[Member]) -> None:
        """Gives each member its copy, also one that was deleted."""
        api, now = self._context.api, self._context.env.monotonic()
        with_code = [(each, code) for each in members if (code := each.version.code)]
        lacking = []
        for member, code in with_code:
            if now - self._checked.get(member.uid, -math.inf) < _CHECK_SECONDS:
                continue
            if secret := await api.get(SECRETS, labels.code_secret_name(member.name)):
                with suppress(KeyError, zipfile.BadZipFile):  # Somebody has replaced it.
                    self._keep(base64.b64decode(secret["data"][KEY]))
                self._checked[member.uid] = now
            else:
                lacking.append((member, code))
        for member, code in lacking:
            if archive := self._archives.get(code):
                await api.create(SECRETS, code_secret(owner_of(member.resource), archive))
                self._checked[member.uid] = now
        in_use = {self._wanted[2].digest, *(code for _, code in with_code)}
        self._archives = {code: x for code, x in self._archives.items() if code in in_use}
        self._checked = {x.uid: self._checked[x.uid] for x in members if x.uid in self._checked}

    async def _read(self, serve: Serve) -> Code:
        name = serve.files_from
        if (files := await files_in(self._context.api, name) if name else {}) is None:
            return Code(fault=files_missing(name))
        if not (files := archive_files(serve, files)):
            return Code()
        archive = Package.of(files).archive
        if len(archive) > MOST_ARCHIVE_BYTES:
            message = (
                f"Packed, the files of `serve` have {len(archive):,} bytes, and there is room for "
                f"{MOST_ARCHIVE_BYTES:,}. Use an image, or a URL in runtime_env.working_dir."
            )
            return Code(fault=Fault("FilesTooLarge", message))
        return Code(self._keep(archive))

    def _keep(self, archive: bytes) -> str:
        with zipfile.ZipFile(io.BytesIO(archive)) as packed:
            code = code_digest({path: packed.read(path) for path in packed.namelist()})
        self._archives[code] = archive
        return code
