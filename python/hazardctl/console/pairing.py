"""The key that a laptop and the robot's computer share, and the code that carries it from one to the other."""

import base64
import hashlib
import os
import re
import secrets
from pathlib import Path

import platformdirs

from hazardctl.errors import InputError
from hazardctl.whole_files import replacing

_KEY_BYTES, _CHECK_BYTES = 16, 4
_CODE_LETTERS = 32
_LOOKALIKES = str.maketrans("018", "OIB")


def key_path() -> Path:
    """Where this user's key is kept."""
    return platformdirs.user_config_path("hazardctl") / "console.key"


def new_key() -> bytes:
    """Too long to guess, even for someone who has recorded the messages."""
    return secrets.token_bytes(_KEY_BYTES)


def code_of(key: bytes) -> str:
    """The key with a checksum, in a form that a person can type."""
    letters = base64.b32encode(key + _checksum(key)).decode()
    return "-".join(re.findall("....", letters))


def key_of(code: str) -> bytes:
    """The key in a code. An error never repeats the code, since most of it may be right."""
    letters = re.sub(r"[\W_]", "", code, flags=re.ASCII).upper().translate(_LOOKALIKES)
    remedy = "copy it again from `hazardctl estop pair` on the robot's computer"
    if len(letters) != _CODE_LETTERS:
        raise InputError(f"the code has {len(letters)} letters and digits, and must have {_CODE_LETTERS}; {remedy}")
    decoded = b"" if "9" in letters else base64.b32decode(letters)
    key = decoded[:_KEY_BYTES]
    if decoded[_KEY_BYTES:] != _checksum(key):
        raise InputError(f"the code is mistyped; {remedy}")
    return key


def store_key(key: bytes) -> None:
    """Replace the key. The file is private from its first byte."""
    path = key_path()
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with replacing(path) as draft:
        draft.touch(0o600)
        draft.write_text(code_of(key) + "\n")


def load_key() -> bytes:
    """The stored key, unless another user could have read it."""
    path = key_path()
    pair_again = "run `hazardctl estop pair --new` on the robot's computer, and pair the laptop again"
    try:
        with path.open(encoding="ascii", errors="replace") as file:
            status, code = os.fstat(file.fileno()), file.read(256)
    except FileNotFoundError:
        raise InputError(
            f"there is no paired key at {path}; run `hazardctl estop pair` on the robot's computer, "
            "then `hazardctl estop pair CODE` on the laptop"
        ) from None
    except OSError as error:
        raise InputError(f"cannot read the key {path}: {error.strerror}; {pair_again}") from None
    if status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise InputError(f"the key {path} must be this user's with mode 600, but others can reach it; {pair_again}")
    try:
        return key_of(code)
    except InputError:
        raise InputError(f"the key {path} is damaged; {pair_again}") from None


def _checksum(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()[:_CHECK_BYTES]
