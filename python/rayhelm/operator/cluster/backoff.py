"""How long to wait after one kind of pod has failed."""

from dataclasses import dataclass

from rayhelm.state.faults import CREATE_FAILED, PARTLY_STARTED, Fault

FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 5, 300
# Learning that a type is unschedulable takes minutes, so it is tried again less often.
_FIRST_SHUN_SECONDS, _LONGEST_SHUN_SECONDS = 300, 3600
# An API server that fails is mended by somebody else, and soon.
_FIRST_TRANSIENT_SECONDS, _LONGEST_TRANSIENT_SECONDS = 1, 30
# A pod that has worked for this long shows that its type is sound.
PROVEN_SECONDS = 30


@dataclass(frozen=True)
class Backoff:
    """Failures in a row of one template."""

    template_hash: str = ""
    count: int = 0
    failed_at: float = 0
    until: float = 0
    fault: Fault | None = None

    def of(self, template_hash: str) -> "Backoff":
        """A changed template starts with a clean record."""
        return self if template_hash == self.template_hash else Backoff(template_hash)

    def failed(
        self, fault: Fault, now: float, first_seconds: float = FIRST_RETRY_SECONDS
    ) -> "Backoff":
        longest = _LONGEST_RETRY_SECONDS
        if fault.is_pending or fault.reason == PARTLY_STARTED:
            first_seconds, longest = _FIRST_SHUN_SECONDS, _LONGEST_SHUN_SECONDS
        elif fault.reason == CREATE_FAILED:
            first_seconds, longest = _FIRST_TRANSIENT_SECONDS, _LONGEST_TRANSIENT_SECONDS
        # Pods that fail together count once.
        count = self.count + (now >= self.until)
        until = max(self.until, now + min(first_seconds * 2 ** min(count - 1, 9), longest))
        return Backoff(self.template_hash, count, now, until, fault)
