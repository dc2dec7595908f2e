"""An error that the router or the emulator sends in place of an answer."""


class RefusalError(Exception):
    def __init__(self, status: int, code: str, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.headers = status, code, headers or {}

    def text(self, *, from_router: bool) -> str:
        """Return the message. The router signs its own, to tell them from an endpoint's."""
        return f"Breakeven: {self}" if from_router else str(self)


def no_answer(endpoint: str, why: str | None, *, timed_out: bool) -> RefusalError:
    message = f"endpoint {endpoint} gave no answer: {why}. `breakeven check` probes it."
    if timed_out:
        return RefusalError(504, "upstream_timeout", message)
    return RefusalError(502, "upstream_unavailable", message)


SHUTTING_DOWN = RefusalError(503, "shutting_down", "the router is shutting down. Send the request again.")
