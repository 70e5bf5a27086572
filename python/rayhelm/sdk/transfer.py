"""Copies a file or a folder between this machine and one of Ray's pods."""

import inspect
import io
import tarfile
import threading
from contextlib import closing, suppress
from pathlib import Path, PurePosixPath
from typing import IO, TYPE_CHECKING, cast

from rayhelm.clients.kube.pod_command import PodCommand
from rayhelm.errors import InvalidInput, RayhelmError
from rayhelm.in_pod import copying
from rayhelm.jobs.output import Output
from rayhelm.jobs.package import MIB
from rayhelm.manifests.stripping import stripped
from rayhelm.sdk.ray_pod import RayPod

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer


def download(pod: RayPod, source: str, destination: str, output: Output) -> int:
    """Returns how many bytes have moved."""
    with closing(_Transfer(pod, output, "out", source)) as transfer:
        reader = io.BufferedReader(transfer)
        if not reader.peek(1):  # So that a wrong path makes no folder here.
            transfer.finish()
        try:
            place = copying.place_for(_name_of(source), destination)
            copying.unpack(reader, place, output.warn)
        except tarfile.TarError as error:
            transfer.finish()
            raise RayhelmError(f"The copy from pod {pod.name} broke off: {error}.") from error
        except OSError as error:
            raise _local_fault(error, destination) from error
        transfer.finish()
        return transfer.moved


def upload(pod: RayPod, source: str, destination: str, output: Output) -> int:
    """Returns how many bytes have moved."""
    with closing(_Transfer(pod, output, "in", destination, _name_of(source))) as transfer:
        faults: list[OSError] = []

        def send() -> None:
            try:
                with suppress(BrokenPipeError):  # The pod has given up, and says why.
                    copying.pack(Path(source).expanduser(), cast(IO[bytes], transfer), output.warn)
                    transfer.pad()
            except OSError as error:
                faults.append(error)
                transfer.abort()

        answers = io.BufferedReader(transfer)
        if answers.readline():
            threading.Thread(target=send, daemon=True).start()
        if failure := answers.readline().decode(errors="replace").strip():
            raise InvalidInput(f"In pod {pod.name}: {failure}")
        try:
            transfer.finish()
        except RayhelmError:
            if not faults:
                raise
        if faults:
            raise _local_fault(faults[0], source)
        return transfer.moved


class _Transfer(io.RawIOBase):
    """The pod's end of a copy. It counts what passes, and shows that."""

    def __init__(self, pod: RayPod, output: Output, *arguments: str) -> None:
        self._pod, self._output, self._said, self.moved = pod, output, bytearray(), 0
        program = ["python3", "-I", "-c", stripped(inspect.getsource(copying)), *arguments]
        self._command: PodCommand = pod.start(program, self._said.extend)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        return self._counted(self._command.readinto(buffer))

    def write(self, data: "ReadableBuffer") -> int:
        return self._counted(self._command.write(data))

    def pad(self) -> None:
        """The pod reads whole pieces, and an older Kubernetes cannot tell it of the input's end."""
        self._command.write(bytes(copying.PIECE_BYTES))

    def abort(self) -> None:
        self._command.abort()

    def finish(self) -> None:
        code = self._command.wait()
        notes = self._said.decode(errors="replace").splitlines()
        if code:
            raise InvalidInput(f"In pod {self._pod.name}: {notes[-1] if notes else code}")
        for note in notes:
            self._output.warn(note)

    def close(self) -> None:
        if hasattr(self, "_command"):  # Python also closes what it failed to open.
            self._command.close()
        super().close()

    def _counted(self, size: int) -> int:
        self.moved += size
        self._output.show_progress("Copying", amount=f"{self.moved / MIB:.1f} MiB")
        return size


def _name_of(source: str) -> str:
    """As for `cp -r`, a path that ends in `/.` means what the folder holds."""
    name = PurePosixPath(source).name
    return "." if source.endswith("/.") or name in ("", "..", "~") else name


def _local_fault(error: OSError, path: str) -> InvalidInput:
    return InvalidInput(f"{copying.described(error, path)} Check that path on this machine.")
