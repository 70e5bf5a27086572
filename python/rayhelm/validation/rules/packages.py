"""The mistakes in `packages` that need no resolver to be found."""

import re
from collections.abc import Iterator

from rayhelm.api.images import Image, version_text
from rayhelm.api.keys import Keys, entries
from rayhelm.api.packages import package_lines
from rayhelm.validation.findings import Finding, error, quoted, warning
from rayhelm.validation.rules.subject import Subject

KEYS: Keys = ("packages",)
# The head carries the list in an annotation, and Kubernetes allows a pod 256 KiB of those.
MOST_BYTES = 240 * 2**10
_NEEDS_A_FOLDER = re.compile(r"(-[rc]|--requirement|--constraint)[ =]?(?![ =/]|\w+://)|\.+(/|\[|$)")
_EDITABLE = re.compile(r"-e|--editable")
_FILE_NAME = re.compile(r"[\w./-]*\.(txt|in|lock)|[\w.-][\w./-]*\.(whl|tar\.gz|zip)")
_RAY = re.compile(r"ray ?(\[[^]]*\])? ?(== ?(?P<version>\d+(\.\d+)*)(?![\w.*])|@)", re.IGNORECASE)
_PASSWORD = re.compile(r"://[^/@\s:]*:(?!\$\{)[^/@\s]+@")
# A name, perhaps with extras, and then what may follow one.
_START = re.compile(r"[-/]|\S+://|\$\{|[A-Za-z0-9][\w.-]* ?(\[[^]]*\])? ?($|[<>~!=]=|[<>;@(]|--)")


def check(subject: Subject) -> Iterator[Finding]:
    if (size := len("".join(subject.cluster.spec.packages).encode())) > MOST_BYTES:
        message = f"The list has {size // 2**10} KiB, and may have {MOST_BYTES // 2**10} KiB."
        yield error("input-too-large", KEYS, message, "Leave out its hashes, or build an image.")
        return
    written = subject.written.get("packages")
    texts = [(KEYS, written)] if isinstance(written, str) else entries(subject.written, KEYS)
    for keys, text in texts:
        for number, line in package_lines(text):
            where = f"In line {number} of this text: " if "\n" in text.strip() else ""
            yield from _check_line(subject, keys, line, where)


def _check_line(subject: Subject, keys: Keys, line: str, where: str) -> Iterator[Finding]:
    if _PASSWORD.search(line):
        message = f"{where}A URL has a password, which all who may read the cluster can see."
        fix = "Write ${NAME} in its place, and take NAME from a Secret in `podDefaults.env`."
        yield warning("password-in-packages", keys, message, fix)
        line = _PASSWORD.sub("://...@", line)
    if _FILE_NAME.fullmatch(line) or _NEEDS_A_FOLDER.match(line) or _EDITABLE.match(line):
        message = f"{where}{quoted(line)} needs your files, and the pods do not have them."
        fix = "List the packages themselves, or use `--set-file packages=FILE`."
        yield error("bad-package", keys, message, fix)
    elif not _START.match(line):
        message = f"{where}{quoted(line)} is not a requirement."
        yield error("bad-package", keys, message, "Write one in each entry, as in emoji==2.14.0.")
    elif ray := _RAY.match(line):
        yield from _check_ray(subject, keys, ray["version"], where)


def _check_ray(subject: Subject, keys: Keys, pinned: str | None, where: str) -> Iterator[Finding]:
    """Where the tag names no version, the installer refuses it."""
    image = Image.parse(subject.cluster.head.image)
    own = version_text(image.ray) if image and image.ray and len(image.ray) == 3 else None
    if pinned is None or (own and _release(pinned) != _release(own)):
        message = f"{where}This would replace the image's Ray{f' {own}' if own else ''}."
        yield error("replaces-ray", keys, message, "Remove it, and choose Ray by `image`.")


def _release(version: str) -> str:
    return re.sub(r"(\.0)+$", "", version)
