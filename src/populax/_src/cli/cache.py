"""The command's cache of compiled programs. JAX keys it by what a program computes, so it is never stale."""

import os
import sys

import platformdirs

_MOST_BYTES = 256 * 2**20


def use_cache() -> None:
    """Have JAX, once it is imported, keep its programs in the user's own cache folder.

    Whoever can write there can run code as the user, so a folder that cannot be made private is not used.
    """
    if "jax" in sys.modules or "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    folder = platformdirs.user_cache_path("populax")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        found = folder.stat()
    except OSError:
        return
    if not hasattr(os, "getuid") or (found.st_uid == os.getuid() and not found.st_mode & 0o077):
        os.environ |= {
            "JAX_COMPILATION_CACHE_DIR": str(folder),
            "JAX_COMPILATION_CACHE_MAX_SIZE": str(_MOST_BYTES),
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        }
