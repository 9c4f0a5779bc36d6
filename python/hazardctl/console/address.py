"""Where a relay listens."""

from urllib.parse import urlsplit


def split_address(text: str, default_port: int | None = None) -> tuple[str, int]:
    """Split HOST:PORT, where an IPv6 host stands in brackets. Raises ValueError."""
    parts = urlsplit(f"//{text}")
    port = default_port if parts.port is None else parts.port
    if not parts.hostname or not port or parts.netloc != text or parts.username is not None or " " in text:
        raise ValueError(f"{text!r} is not HOST:PORT")
    parts.hostname.encode("idna")  # As the resolver will. A UnicodeError is a ValueError.
    return parts.hostname, port
