"""Centromeres and loops from Hi-C maps, by a small transformer trained on simulations."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Resolved on first use, so that a command pays only for the libraries that it needs.
_EXPORTS = {
    "ContactMap": "maps.contact_map",
    "InputError": "errors",
    "find_centromeres": "centromeres.pipeline",
    "find_loops": "loops.pipeline",
    "find_posterior": "posterior.pipeline",
    "read_map": "maps.read",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)
