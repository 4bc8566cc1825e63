"""Every error ppdm raises on purpose. None may quote a private value: errors get forwarded."""

import re

# Each secret follows a mark, which is kept.
_SECRETS = re.compile(
    r"""(\w\w:[/\\]+) .+ (?=@)                    # A URL's login; as a path it has one slash.
    | ((?:password|passwd|pwd) (?:=|%3D)) .+    # A password among a URL's parameters.
    | (ppdm1:) \S{8,}                           # An invite.""",
    re.DOTALL | re.IGNORECASE | re.VERBOSE,
)


def without_secrets(text: str) -> str:
    """Mask any secret in a message. One that is typed in the wrong place gets quoted as a name."""
    return _SECRETS.sub(r"\1\2\3***", text)


class PpdmError(Exception):
    """A failure with a cause, a remedy and the exit status the command line gives it."""

    status = 2

    def __init__(self, message: str, hint: str = "") -> None:
        message = without_secrets(message)
        super().__init__(message, hint)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message} {self.hint}".rstrip()


class InputError(PpdmError, ValueError):
    """A table, file or setting cannot be used."""


class MismatchError(InputError):
    """The parties stated different jobs, settings, versions or columns."""


class GuardError(InputError):
    """A guard or the owner's own policy refuses a run that would give too much away."""


class PeerError(PpdmError):
    """A peer or the network failed."""

    status = 3


class PeerIdentityError(PeerError):
    """The other end of a link is not who the invite or study says."""


class ProtocolError(PeerError):
    """A peer sent something that the protocol does not allow at this point."""
