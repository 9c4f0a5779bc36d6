# The C++ core; cpp/bindings/ defines its names.
from typing import Any

def __getattr__(name: str) -> Any: ...
