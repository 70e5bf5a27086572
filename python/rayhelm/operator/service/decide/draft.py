"""The changes that one decision makes to a member, gathered into one write."""

from typing import Any

from rayhelm.operator.shared.writes import Write
from rayhelm.state.member import Member, manifest_with


class Draft:
    def __init__(self, member: Member) -> None:
        self.member = member
        self.spec = member.resource["spec"]
        self.record = member.record
        self.capacity = member.capacity
        self._told: list[tuple[str, str]] = []

    def note(self, **changes: Any) -> None:
        self.record = self.record.model_copy(update=changes)

    def tell(self, reason: str, message: str) -> None:
        self._told.append((reason, message))

    def write(self) -> Write | None:
        """It fails if the member has changed since it was seen."""
        member = self.member
        if (self.record, self.capacity) == (member.record, member.capacity):
            return None
        manifest = manifest_with(member.resource, self.spec, self.capacity, self.record)
        return Write(manifest, told=tuple(self._told))
