"""The errors that a call can end with. They are the same embedded and over gRPC."""

import difflib
from collections.abc import Iterable
from typing import ClassVar

DOMAIN = "cutscore"


class CutscoreError(Exception):
    """A call failed. `reason` is stable; `column`, `row` and `value` say where, when known."""

    status: ClassVar[str] = "INTERNAL"

    def __init__(
        self,
        reason: str,
        message: str,
        column: str | None = None,
        row: int | None = None,
        value: str | None = None,
    ) -> None:
        super().__init__(reason, message, column, row, value)
        self.reason = reason
        self.message = message
        self.column = column
        self.row = row
        self.value = value

    def __str__(self) -> str:
        return self.message


class InputError(CutscoreError, ValueError):
    """The data or an option cannot be used as given."""

    status = "INVALID_ARGUMENT"


class LimitError(CutscoreError):
    """The call is past one of the server's limits."""

    status = "RESOURCE_EXHAUSTED"


class UnavailableError(CutscoreError):
    """The server is unreachable, busy or stopping. The same call may work later."""

    status = "UNAVAILABLE"


class AuthenticationError(CutscoreError):
    """The token is absent or wrong, or cannot be sent safely."""

    status = "UNAUTHENTICATED"


class DeadlineError(CutscoreError):
    """The call ran out of time."""

    status = "DEADLINE_EXCEEDED"


class CancelledError(CutscoreError):
    """The call was cancelled."""

    status = "CANCELLED"


def error_class(status: str) -> type[CutscoreError]:
    return next((c for c in CutscoreError.__subclasses__() if c.status == status), CutscoreError)


def bad_option(message: str) -> InputError:
    return InputError("BAD_OPTION", message)


def cancelled() -> CancelledError:
    return CancelledError("CANCELLED", "The call was cancelled.")


def deadline_passed(seconds: float) -> DeadlineError:
    return DeadlineError("DEADLINE", f"The call took longer than `timeout`, {seconds:g} s.")


def no_scratch_space(error: OSError) -> LimitError:
    return LimitError(
        "NO_SCRATCH_SPACE",
        f"The scratch folder cannot be written ({error.strerror}). "
        "Set CUTSCORE_SCRATCH to one with room.",
    )


def quoted(text: str) -> str:
    """A user's text inside a message: short, and with control characters escaped."""
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def suggestion(name: str, known: Iterable[str]) -> str:
    """The nearest known name, or else the first few, as a sentence."""
    names = {candidate.casefold()[:100]: candidate for candidate in known}
    if close := difflib.get_close_matches(name.casefold()[:100], names, n=1):
        return f"Did you mean {quoted(names[close[0]])}?"
    listed = ", ".join(quoted(candidate) for candidate in list(names.values())[:8])
    return f"There are: {listed or 'none'}{', ...' if len(names) > 8 else '.'}"
