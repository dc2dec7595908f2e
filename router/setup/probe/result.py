"""What a probe found."""

from typing import Literal, Self

from models.frozen import Frozen


class ProbeResult(Frozen):
    probe: str
    status: Literal["ok", "skipped", "warning", "fault"]
    """A fault would stop the experiment or skew its result."""
    detail: str
    remedy: str | None = None

    @classmethod
    def ok(cls, probe: str, detail: str) -> Self:
        return cls(probe=probe, status="ok", detail=detail)

    @classmethod
    def skipped(cls, probe: str, detail: str) -> Self:
        return cls(probe=probe, status="skipped", detail=detail)

    @classmethod
    def warning(cls, probe: str, detail: str, remedy: str | None = None) -> Self:
        return cls(probe=probe, status="warning", detail=detail, remedy=remedy)

    @classmethod
    def fault(cls, probe: str, detail: str, remedy: str | None = None, *, matters: bool = True) -> Self:
        """Report a fault, or only a warning if `matters` is false because the traffic may not need it."""
        return cls(probe=probe, status="fault" if matters else "warning", detail=detail, remedy=remedy)
