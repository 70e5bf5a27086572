"""A working directory as the zip archive that Ray takes."""

import hashlib
import io
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from rayhelm.clients.dashboard import MOST_PACKAGE_BYTES, Dashboard, Submission
from rayhelm.errors import InvalidInput

MIB = 2**20
# Where pip finds the working directory.
ON_A_NODE = "${RAY_RUNTIME_ENV_CREATE_WORKING_DIR}"


@dataclass(frozen=True)
class Package:
    archive: bytes

    @classmethod
    def of(cls, files: Mapping[str, Path | bytes]) -> "Package":
        """The same files give the same archive, which Ray then need not be sent again.

        A name that ends in a slash is an empty folder.
        """
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for name, source in sorted(files.items()):
                if name.endswith("/"):
                    archive.writestr(zipfile.ZipInfo(name), b"")
                    continue
                entry = zipfile.ZipInfo(name)
                entry.compress_type = zipfile.ZIP_DEFLATED
                mode = source.stat().st_mode if isinstance(source, Path) else 0o100644
                entry.external_attr = (mode & 0xFFFF) << 16
                with (
                    source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as reader,
                    archive.open(entry, "w", force_zip64=True) as writer,
                ):
                    while packed.tell() < MOST_PACKAGE_BYTES and (piece := reader.read(MIB)):
                        writer.write(piece)
        if packed.tell() >= MOST_PACKAGE_BYTES:
            raise _too_large(files)
        return cls(packed.getvalue())

    def send(
        self,
        dashboard: Dashboard,
        submission: Submission,
        on_sent: Callable[[int], object] = lambda _: None,
    ) -> Submission:
        """Uploads it, and returns the submission with it as the working directory."""
        name = f"_ray_pkg_{hashlib.sha256(self.archive).hexdigest()[:32]}.zip"
        dashboard.upload(name, self.archive, on_sent)
        return with_working_dir(submission, f"gcs://{name}")


def with_working_dir(submission: Submission, url: str) -> Submission:
    runtime_env = {**submission.runtime_env, "working_dir": url}
    if isinstance(pip := runtime_env.get("pip"), list) and ON_A_NODE in str(pip):
        # Ray would reuse what it installed for the same lines, though the files have changed.
        runtime_env["pip"] = [*pip, f"# {url.partition('://')[2]}"]
    return replace(submission, runtime_env=runtime_env)


def _too_large(files: Mapping[str, Path | bytes]) -> InvalidInput:
    sizes: dict[str, int] = {}
    for name, source in files.items():
        top = "".join(name.partition("/")[:2])
        size = source.stat().st_size if isinstance(source, Path) else len(source)
        sizes[top] = sizes.get(top, 0) + size
    largest = sorted(sizes, key=lambda top: -sizes[top])[:3]
    shown = ", ".join(f"{top} ({sizes[top] / MIB:.0f} MiB)" for top in largest)
    return InvalidInput(
        f"The working directory is past Ray's limit of {MOST_PACKAGE_BYTES // MIB} MiB, even "
        f"compressed. Its largest parts: {shown}. Name what the job does not need in .gitignore "
        "or .rayignore, and read data from storage."
    )
