"""What a client raises."""


class RequestFailed(Exception):
    """`code` is the server's error code, or `unreachable`."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def no_answer(url: str, error: Exception) -> RequestFailed:
    return RequestFailed(
        "unreachable",
        f"Orbitwell does not answer at {_shown(url)} ({type(error).__name__}). "
        "Start it with `orbitwell serve`, or set ORBITWELL_URL.",
    )


def refusal(url: str, status: int, reply: object) -> RequestFailed:
    """The error that a reply holds, if it has the shape of ours."""
    match reply:
        case {"error": {"code": str(code), "message": str(message)}}:
            return RequestFailed(code, message)
    return RequestFailed("unreachable", f"What answers at {_shown(url)} is not Orbitwell (status {status}).")


def _shown(url: str) -> str:
    """Without a proxy's password."""
    scheme, slashes, rest = url.partition("://")
    return scheme + slashes + rest.rpartition("@")[2]
