"""Reading files of a limited size, and writing them so that a failure damages nothing."""

import gzip
import io
import os
import shutil
import uuid
import zlib
from pathlib import Path

from qertify.errors import InputError, TooLargeError

PathLike = str | os.PathLike[str]
_BLOCK_BYTES = 2**20
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1251", "cp1252", "cp1253", "cp1254", "cp932", "cp949", "gb18030"),
)
"""A table has few letters to judge by, so Windows-1250 and Big5 would often win by chance."""


def read_bytes(path: Path, most: int, kind: str) -> bytes:
    """Read a file or a pipe, gzipped or not, of up to ``most`` bytes.

    ``kind``, such as "table", names the limit.
    """
    content = io.BytesIO()
    try:
        with path.open("rb") as file:
            check_bytes(path, path.stat().st_size, most, kind)
            source = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            while content.write(source.read(_BLOCK_BYTES)):
                check_bytes(path, content.tell(), most, kind)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"Cannot read {path}: {getattr(error, 'strerror', None) or error}. Check the path."
        ) from None
    return content.getvalue()


def text_encoding(data: bytes) -> str | None:
    """The encoding of a file's content, or None if that is not text."""
    import chardet

    return chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)["encoding"]


def read_text(path: Path, most: int, kind: str) -> str:
    """Read text as ``read_bytes`` reads bytes."""
    data = read_bytes(path, most, kind)
    encoding = text_encoding(data)
    if encoding is None:
        raise InputError(f"{path} is not text. Give a {kind} as plain text.")
    return data.decode(encoding, errors="replace")


def is_file(path: PathLike) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 - Path.is_file raises on text too long to be a name


def check_bytes(path: Path, size: int, most: int, kind: str) -> None:
    if size > most:
        raise TooLargeError(
            f"{path} is past the limit of {most // 10**6:,} MB for a {kind}. Give a smaller file."
        )


def check_version(path: Path, found: object, supported: int) -> None:
    if found != supported:
        raise InputError(
            f"{path} has format version {found!r}, and this qertify reads {supported}. Upgrade"
            " qertify."
        )


def check_writable(path: PathLike) -> None:
    """Refuse an output path that cannot be written, before the work and not after it."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"Cannot write {target}: it is a folder. Give a file name.")
    if not target.parent.is_dir():
        raise InputError(
            f"Cannot write {target}: there is no folder {target.parent}. Create it first."
        )
    if not os.access(target if target.exists() else target.parent, os.W_OK):
        raise InputError(f"Cannot write {target}: permission denied. Choose another place.")


def write_atomically(path: PathLike, content: str | bytes) -> None:
    """Write the whole of ``content`` to ``path``, or leave ``path`` as it was."""
    check_writable(path)
    data = content.encode() if isinstance(content, str) else content
    try:
        if Path(path).exists() and not is_file(path):  # a pipe or a device must not be replaced
            Path(path).write_bytes(data)
        else:
            _replace(Path(os.path.realpath(path)), data)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error


def _replace(target: Path, data: bytes) -> None:
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
