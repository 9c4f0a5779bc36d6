"""Writes a file so that nobody ever sees half of it: not another process, and not after a failure or a power cut."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, with the same name in a private folder. It takes `path`'s place if the block ends well."""
    if path.exists() and not path.is_file():  # Renaming would destroy a device or a pipe.
        raise OSError(errno.EINVAL, "it is not a plain file", str(path))
    with tempfile.TemporaryDirectory(prefix=".hazardctl-", dir=path.absolute().parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.replace(path)


def write_whole(path: Path, content: bytes) -> None:
    """Like `Path.write_bytes`."""
    with replacing(path) as draft:
        draft.write_bytes(content)


def replace_keeping(path: Path, content: bytes) -> Path | None:
    """Write a file whole or not at all. One that was there is first copied to the name that is returned."""
    path = Path(os.path.realpath(path))  # A link to a file under version control stays a link.
    previous = path.with_name(f"{path.stem}.previous{path.suffix}") if path.is_file() else None
    path.parent.mkdir(parents=True, exist_ok=True)
    if previous and (old := path.read_bytes()) != content:
        write_whole(previous, old)
    elif previous:
        return None  # Saving the same again must not cost the user the real predecessor.
    write_whole(path, content)
    return previous
