"""Puts bytes on disk so that a file is either whole or untouched."""

import itertools
import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path

from sheetevolve.errors import UserError

_LONGEST_NAME = 240


def unused_name(path: Path) -> Path:
    """`path`, or the first of `name-2.xlsx`, `name-3.xlsx`, ... that is free."""
    numbered = (path.with_stem(f"{path.stem}-{n}") for n in itertools.count(2))
    return next(name for name in itertools.chain([path], numbered) if not os.path.lexists(name))


def check_writable(path: Path) -> None:
    """Refuse a place that cannot take a file, before any time is spent on what goes there."""
    try:
        if len(path.name) > _LONGEST_NAME:  # Windows would only say that it is not found
            raise ValueError("it is too long")
        with suppress(FileNotFoundError, NotADirectoryError):
            (path.parent / f".~lock.{path.name}-99#").stat()  # the longest name that saving may try
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise UserError(f"{path.name[:60]} cannot be the name of a file ({cause}). Choose another.") from None
    if path.is_dir():
        raise UserError(f"{path} is a folder. Give the name of a file to write.")
    if not path.parent.is_dir():
        raise UserError(f"There is no folder {path.parent}. Create it, or choose another place for the output.")
    if not os.access(path.parent, os.W_OK):
        raise UserError(f"You cannot write to {path.parent}. Choose another place with --output.")


def make_folder(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise UserError(f"The folder {folder} cannot be made ({cause}). Choose another.") from None
    return folder


def _is_open(path: Path) -> bool:
    """Excel and LibreOffice mark an open file by a lock file; only Windows would stop us replacing it."""
    locks = (f"~${path.name}", f".~lock.{path.name}#")
    return any(path.with_name(lock).exists() for lock in locks)


def write_file(path: Path, content: bytes, replace: bool = True) -> Path:
    """Write to `path`, or to a numbered name beside it if it may not be replaced. Returns which."""
    if path.is_symlink():
        path = path.resolve()
    temporary = path.with_name(f".sheetevolve-{secrets.token_hex(6)}.tmp")
    try:
        with temporary.open("xb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        if path.exists():
            if replace and os.access(path, os.W_OK) and not _is_open(path):
                try:
                    shutil.copymode(path, temporary)
                    return temporary.replace(path)
                except PermissionError:
                    pass
            path = unused_name(path)
        return temporary.replace(path)
    except OSError as error:
        raise UserError(
            f"{path} could not be written ({error.strerror}), and no file was changed. "
            "Free some space or choose another place."
        ) from None
    finally:
        temporary.unlink(missing_ok=True)
