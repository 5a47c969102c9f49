"""Compiling kernels, with a disk cache that cannot serve the wrong code.

Numba's own cache misses edits to callees in other files, and two processes that compile different
entries of one function at once can swap them. Here each entry has a folder of its own, named after
every source file of the package, the CPU, the versions of the compiler and the argument types.
"""

import hashlib
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numba
import platformdirs
from numba.core.codegen import get_host_cpu_features
from numba.extending import register_jitable

PACKAGE = Path(__file__).resolve().parents[1]
_compiling = threading.Lock()

# For whatever a kernel calls. Without reference counts (no allocation), passing tables is free.
inline = register_jitable(error_model="numpy", forceinline=True, _nrt=False, no_cfunc_wrapper=True)


def cpu_features() -> str:
    """The instruction sets that Numba compiles for, like `+avx2,-avx512f`."""
    chosen = numba.config.CPU_FEATURES
    return str(get_host_cpu_features() if chosen is None else chosen)


@cache
def code_stamp() -> str:
    """A digest of all that decides the machine code, but for the argument types."""
    target = (
        numba.config.CPU_NAME or llvm.get_host_cpu_name(),
        cpu_features(),
        numba.__version__,
        llvm.llvm_version_info,
    )
    digest = hashlib.sha256(repr(target).encode())
    for source in sorted(PACKAGE.rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


def cache_folder() -> Path:
    root = os.environ.get("HEMOSIM_CACHE") or platformdirs.user_cache_dir("hemosim")
    return Path(root) / code_stamp()


class Kernel:
    """Decorates an entry point into compiled code, which runs without the GIL."""

    compile_seconds = 0.0  # spent by this process on compiling and loading kernels

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self._compiled: dict[tuple[Any, ...], Any] = {}

    def __call__(self, *args: Any) -> Any:
        return self.compiled_for(*args)(*args)

    def compiled_for(self, *args: Any) -> Any:
        """The machine code for these argument types. Calling it checks no types."""
        signature = tuple(numba.typeof(arg) for arg in args)
        if signature not in self._compiled:
            with _compiling:
                if signature not in self._compiled:
                    started = time.perf_counter()
                    self._compiled[signature] = self._compile(signature)
                    Kernel.compile_seconds += time.perf_counter() - started
        return self._compiled[signature]

    def _compile(self, signature: tuple[Any, ...]) -> Any:
        entry = hashlib.sha256(repr(signature).encode()).hexdigest()[:16]
        folder = cache_folder() / entry
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
        # Numba would move on to a folder of its own choice, where code can go stale.
        cached = os.access(folder, os.W_OK)
        # It reads this setting when a function is decorated, and has no other way to choose.
        users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            compiled = numba.njit(
                self.function, cache=cached, nogil=True, error_model="numpy", no_cfunc_wrapper=True
            )
        finally:
            numba.config.CACHE_DIR = users_folder
        compiled.compile(signature)
        return compiled.get_overload(signature)
