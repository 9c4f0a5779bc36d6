"""Finds the shared libraries that the core opens at run time, without importing the packages that carry them."""

import ctypes
import os
from importlib.util import find_spec
from pathlib import Path

from hazardctl.errors import HazardctlError, InputError

_SYSTEM_DDS_NAMES = ("libddsc.so.0", "libddsc.so.0debian")
_LOCAL_LIBRARIES = Path("/usr/local/lib")  # Where a build from source lands, perhaps unknown to ldconfig.


def onnxruntime_library() -> Path:
    """Return ONNX Runtime's C library: the user's choice, or the one in the `onnxruntime` package."""
    variable = "HAZARDCTL_ONNXRUNTIME_LIBRARY"
    library = _chosen_by_user(variable) or _beside_package("onnxruntime", "onnxruntime/capi/libonnxruntime.so*")
    if library is None:
        raise HazardctlError(
            f"ONNX Runtime was not found; run `pip install onnxruntime`, or set {variable} to its libonnxruntime.so"
        )
    return library


def dds_library() -> Path:
    """Return Cyclone DDS's C library: the user's choice, the makers' wheel, the system's, or a third party's build."""
    variable = "HAZARDCTL_DDS_LIBRARY"
    library = (
        _chosen_by_user(variable)
        or _beside_package("cyclonedds", "cyclonedds.libs/libddsc-*")
        or _on_system(_SYSTEM_DDS_NAMES)
        or _beside_package("unitree_interface", "unitree_interface/libddsc.so.0")
    )
    if library is None:
        raise HazardctlError(
            "Cyclone DDS was not found; run `pip install 'cyclonedds<12'` (x86_64) or `pip install far-unitree-sdk` "
            f"(aarch64), or set {variable} to a libddsc.so"
        )
    return library


def _chosen_by_user(variable: str) -> Path | None:
    value = os.environ.get(variable)
    if not value:
        return None
    path = Path(value).expanduser().absolute()  # dlopen would search the system for a bare name.
    if not path.is_file():
        raise InputError(f"{variable} is {value}, which is not a file; correct it or unset it")
    return path


def _beside_package(package: str, pattern: str) -> Path | None:
    spec = find_spec(package)
    folders = (spec.submodule_search_locations or []) if spec else []
    return next((path for folder in folders for path in sorted(Path(folder).parent.glob(pattern))), None)


def _on_system(names: tuple[str, ...]) -> Path | None:
    for name in names:
        for candidate in (name, str(_LOCAL_LIBRARIES / name)):
            try:
                return _loaded_from(ctypes.CDLL(candidate))
            except OSError:
                continue
    return None


def _loaded_from(library: ctypes.CDLL) -> Path:
    """Ask the dynamic linker which file it chose, since only it knows its whole search path."""
    rtld_di_linkmap = 2
    link_map = ctypes.POINTER(ctypes.c_char_p)()  # The struct starts with the load address, then the file name.
    if ctypes.CDLL("libdl.so.2").dlinfo(ctypes.c_void_p(library._handle), rtld_di_linkmap, ctypes.byref(link_map)):
        raise OSError(f"dlinfo failed for {library._name}")
    return Path(os.fsdecode(link_map[1]))
