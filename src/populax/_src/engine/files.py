"""Writing a file whole or not at all."""

import contextlib
import os
import secrets
from pathlib import Path


def require_writable(path: str | os.PathLike[str]) -> Path:
    """The file that writing to `path` would replace. Call it before long work, to fail early."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write {path}: it is a folder or a device. Give a file name.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
        raise PermissionError(f"Cannot write {path}: permission denied.")
    return target


def write_atomically(path: str | os.PathLike[str], content: bytes | memoryview) -> None:
    """Write beside the target, then rename, so that a kill or a full disk leaves the old file as it was."""
    target = require_writable(path)
    draft = target.with_name(f".populax-{secrets.token_hex(8)}.partial")
    try:
        with draft.open("xb") as file:
            with contextlib.suppress(FileNotFoundError):
                draft.chmod(target.stat().st_mode)  # A private file stays private.
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, f"Cannot write {path}: {error.strerror}") from error
    finally:
        draft.unlink(missing_ok=True)
