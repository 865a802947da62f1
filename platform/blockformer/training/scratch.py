"""Where temporary files go that include sockets."""

import os
import tempfile
from pathlib import Path

LONGEST_ROOT = 20
"""Ray's sockets lie up to 87 bytes below it, and a socket's path holds at most 107."""


def socket_root(preferred: str | None = None) -> str:
    """`preferred` or the usual temporary folder, if its path is short enough."""
    root = Path(preferred or tempfile.gettempdir()).absolute()
    return str(root) if len(os.fsencode(root)) <= LONGEST_ROOT and root.is_dir() else "/tmp"
