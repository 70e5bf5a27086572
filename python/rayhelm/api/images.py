"""What an image's name says about the Ray and the Python in it."""

import re
from dataclasses import dataclass

Version = tuple[int, ...]

OLDEST_RAY: Version = (2, 10)
FIRST_RAY_WITH_AUTH: Version = (2, 52)
FIRST_RAY_WITH_ROCKSDB: Version = (2, 57)

_HOST = r"(?:[a-zA-Z0-9](?:[a-zA-Z0-9.-]*[a-zA-Z0-9])?|\[[0-9a-fA-F:]+\])(?::[0-9]+)?"
_PART = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_REFERENCE = re.compile(
    rf"(?P<repository>(?:{_HOST}/)?{_PART}(?:/{_PART})*)"
    r"(?::(?P<tag>\w[\w.-]{0,127}))?(?:@(?P<digest>[a-z0-9]+:[0-9a-f]{32,}))?",
    re.ASCII,
)
_LONGEST = 600
_RAYS_OWN = re.compile(r"(.*/)?(rayproject|anyscale)/ray(-[a-z]+)?")
_MIRRORED = re.compile(r"(.*/)?ray(-ml|-llm)?")
_VERSION = r"(\d{1,2})\.(\d{1,3})(?:\.(\d{1,2}))?(?!\d)"


@dataclass(frozen=True)
class Image:
    repository: str
    tag: str
    digest: str

    @classmethod
    def parse(cls, reference: str) -> "Image | None":
        """Return None for a name that no container runtime accepts."""
        match = _REFERENCE.fullmatch(reference) if len(reference) <= _LONGEST else None
        return cls(**match.groupdict(default="")) if match else None

    @property
    def floats(self) -> bool:
        """Whether the name will mean another image after the next release."""
        return not self.digest and bool(re.match(r"$|(latest|nightly)\b", self.tag))

    @property
    def python(self) -> Version | None:
        match = re.search(r"(?:^|[-_.])py(?:thon)?-?(3)\.?(\d{1,2})(?!\d)", self.tag)
        return _numbers(match) if match else None

    @property
    def ray(self) -> Version | None:
        """None where the tag may be an application's own version, as in `team/trainer:1.4.2`."""
        if named := re.search(rf"(?:^|[-_.])ray[-_]?v?{_VERSION}", self.tag):
            return _numbers(named)
        if not (leading := re.match(rf"v?{_VERSION}", self.tag)):
            return None
        version = _numbers(leading)
        if _RAYS_OWN.fullmatch(self.repository):
            return version
        if len(version) < 3:
            return None
        if _MIRRORED.fullmatch(self.repository):
            return version if (1, 1) <= version < (3,) else None
        return version if self.python and version[0] == 2 else None


def version_text(version: Version) -> str:
    return ".".join(map(str, version))


def _numbers(match: re.Match[str]) -> Version:
    return tuple(int(number) for number in match.groups() if number)
