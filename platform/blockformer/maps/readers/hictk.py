"""hictkpy, without the logging thread that 1.4.0 starts at import and that keeps a core busy for ever.

Only the hook that it registers for the exit stops that thread. The hook may be called twice.
"""

import atexit
from importlib.metadata import version
from unittest.mock import patch

with patch("atexit.register", wraps=atexit.register) as _register:
    import hictkpy

for _call in _register.call_args_list if version("hictkpy") == "1.4.0" else ():
    if type(_hook := _call.args[0]).__module__ == "nanobind":
        _hook()

__all__ = ["hictkpy"]
