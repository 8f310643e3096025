"""The Python client of Lochan, and what a Python asset needs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lochan.assets import Context, asset, output_dir

if TYPE_CHECKING:
    from lochan import errors
    from lochan.client import Client, connect
    from lochan.results import Result

__all__ = ["Client", "Context", "Result", "asset", "connect", "errors", "output_dir"]


# Most tasks never call the server, and should not wait for HTTP and Arrow to be imported.
def __getattr__(name: str) -> Any:
    if name == "errors":
        return import_module("lochan.errors")
    if name in __all__:
        return getattr(import_module("lochan.client"), name)
    raise AttributeError(f"module 'lochan' has no attribute {name!r}")
