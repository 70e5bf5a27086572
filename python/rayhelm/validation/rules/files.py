"""`files` and `filesFrom`, of a job or of `serve`."""

from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from rayhelm.api.keys import Keys
from rayhelm.api.release import Values
from rayhelm.validation.findings import Finding, error, quoted
from rayhelm.validation.rules import syntax

# Helm keeps three copies of them beside the chart's code, in one Secret of 1 MiB.
MOST_FILE_BYTES = 128 * 1024
ELSEWHERE = "Use an image, a URL as the working directory, or `rayhelm run` with `storage`."
_LONGEST_NAME_BYTES = 255


def check(keys: Keys, files: Mapping[str, str], files_from: str | None) -> Iterator[Finding]:
    for path in files:
        place = (*keys, "files", path)
        yield from syntax.FILE_PATH.check(place, "a file's path", path)
        if any(len(x.encode(errors="replace")) > _LONGEST_NAME_BYTES for x in path.split("/")):
            message = f"A name in this path is longer than {_LONGEST_NAME_BYTES} bytes."
            yield error("bad-name", place, message, "Shorten it.")
        for folder in (str(x) for x in PurePosixPath(path).parents if str(x) in files):
            message = f"{quoted(folder)} is a file, so it cannot be a folder too."
            yield error("conflicting-keys", place, message, "Rename one of the two.")
    if files_from:
        yield from syntax.OBJECT_NAME.check((*keys, "filesFrom"), "a ConfigMap's name", files_from)


def check_total(values: Values) -> Iterator[Finding]:
    folders: dict[Keys, Mapping[str, str]] = {("jobs", x): y.files for x, y in values.jobs.items()}
    serves = {(): values.serve} | {("clusters", x): y.serve for x, y in values.clusters.items()}
    folders |= {(*keys, "serve"): serve.files for keys, serve in serves.items() if serve}
    sizes = {
        (*keys, "files", path): len(text.encode())
        for keys, files in folders.items()
        for path, text in files.items()
    }
    if (total := sum(sizes.values())) > MOST_FILE_BYTES:
        message = (
            f"All `files` come to {total:,} bytes, and a release has room for "
            f"{MOST_FILE_BYTES:,}. This is the largest."
        )
        fix = f"{ELSEWHERE} Up to 1 MiB also fits the ConfigMap of filesFrom."
        yield error("input-too-large", max(sizes, key=sizes.__getitem__), message, fix)
