"""What can go wrong in talking to Bland. No message holds the API key or a call id."""

from archiver.errors import ArchiverError
from archiver.jsontext import MOST_NESTING


class BlandError(ArchiverError):
    """One request failed for good."""

    code = "bad_answer"


class NotFoundError(BlandError):
    code = "not_found"

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message)
        self.reason = reason

    def denies(self, *things: str) -> bool:
        """Whether Bland itself, not some proxy, says that one of these things does not exist."""
        return any(self.reason.lower().startswith(f"{thing} not found") for thing in things)


class ForbiddenError(BlandError):
    code = "forbidden"

    def __init__(self, message: str, reason: str, is_about_the_key: bool = False) -> None:
        super().__init__(message)
        self.reason = reason or message
        self.is_about_the_key = is_about_the_key
        """Otherwise it is about the organization's plan or settings, and a better key would not help."""


class KeyRejectedError(BlandError):
    code = "key_rejected"


class TooDeepError(BlandError):
    def __init__(self) -> None:
        super().__init__(f"Bland's answer is nested deeper than the limit of {MOST_NESTING} levels.")


class TooLargeError(BlandError):
    code = "too_large"


class TransientError(BlandError):
    """Worth another try."""

    code = "unavailable"


class RateLimitedError(TransientError):
    code = "rate_limited"


class BlandDownError(ArchiverError):
    """Nothing is getting through, so there is no use in going on."""

    code = "unreachable"


class NetworkSettingError(BlandDownError):
    """A proxy or certificate variable cannot be used, so nothing was sent."""

    code = "network_setting"
