"""A service's files: what the spec asks for now, and the copy that each member keeps.

A copy never changes and goes with its member, so the version that serves can always start again.
"""

import base64
import hashlib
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
from rayhelm.manifests.identity import digest
from rayhelm.manifests.serve_code import KEY, MOST_ARCHIVE_BYTES, code_secret
from rayhelm.operator.runtime.api import is_transient
from rayhelm.operator.runtime.controller import Context
from rayhelm.operator.service.decide.member import Member
from rayhelm.operator.shared.config_maps import files_in
from rayhelm.operator.shared.faults import Fault
from rayhelm.operator.shared.spec import owner_of

_READ_SECONDS, _CHECK_SECONDS = 5, 60
# Ray takes off an archive's only folder, which would otherwise be one of the user's.
_TOP_FOLDER = "app"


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
            message = f"The ConfigMap {name} of serve.filesFrom does not exist. Create it."
            return Code(fault=Fault("FilesMissing", message))
        files |= {path: text.encode() for path, text in serve.files.items()}
        if not files:
            return Code()
        archive = Package.of({f"{_TOP_FOLDER}/{path}": x for path, x in files.items()}).archive
        if len(archive) > MOST_ARCHIVE_BYTES:
            message = (
                f"Packed, the files of `serve` have {len(archive):,} bytes, and there is room for "
                f"{MOST_ARCHIVE_BYTES:,}. Use an image, or a URL in runtime_env.working_dir."
            )
            return Code(fault=Fault("FilesTooLarge", message))
        return Code(self._keep(archive))

    def _keep(self, archive: bytes) -> str:
        """The digest is of the files, since another zlib may pack them differently."""
        with zipfile.ZipFile(io.BytesIO(archive)) as packed:
            hashes = {x: hashlib.sha256(packed.read(x)).hexdigest() for x in packed.namelist()}
        self._archives[code := digest(hashes)] = archive
        return code
