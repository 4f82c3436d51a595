"""How a kernel is compiled and where its machine code is kept."""

import atexit
import hashlib
import inspect
import logging
import os
import pickle
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar

import numba
import platformdirs
from numba.core import caching, event
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function, inline: Literal["never", "always"] = "never") -> Function:
    """Compile on first call, cache on disk, and release the GIL so that threads use all cores."""
    compiled: Any = numba.njit(nogil=True, error_model="numpy", inline=inline)(function)
    compiled._cache = _Cache(function)  # all that `cache=True` does
    return compiled


def inlined(function: Function) -> Function:
    """A kernel called once a patient, where passing arrays would cost more than the work."""
    return kernel(function, inline="always")


class _Locator(caching.UserProvidedCacheLocator):
    """By the source alone, so that another copy or an upgrade compiles only what differs."""

    def __init__(self, function: Callable[..., Any], file: str) -> None:
        self._py_file, self._lineno = file, function.__code__.co_firstlineno
        self._cache_path = str(Path(_home(), _fingerprint(function.__module__)))

    @classmethod
    def from_function(cls, py_func: Callable[..., Any], py_file: str) -> "_Locator":
        return cls(py_func, py_file)


class _Storage(caching.CompileResultCacheImpl):
    _locator_classes = (_Locator,)  # type: ignore[assignment]


class _Cache(caching.FunctionCache):
    """Numba's own first loads the whole compiler, and scipy.linalg, which takes 0.3 s.

    Machine code needs only the runtime. A kernel that is not here still starts the compiler.
    """

    _impl_class = _Storage

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        try:
            with self._guard_against_spurious_io_errors():
                return self._load_overload(sig, target_context)
        except (EOFError, pickle.UnpicklingError):  # a power cut left a file short
            self.flush()
            return None


class _Announcer(event.Listener):
    """Numba sends this event only when a kernel is not in its cache."""

    announced = False

    def on_start(self, event: event.Event) -> None:
        if not self.announced and event.data["dispatcher"].__module__.startswith("coxian_core"):
            self.announced = True
            logging.getLogger("coxian").warning(
                "Compiling the numerical code. This takes up to a minute, once after an install."
            )

    def on_end(self, event: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())


@cache
def _home() -> str:
    """Numba will not read a cache that it cannot write, so a read-only one is linked elsewhere."""
    home = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("coxian")
    with suppress(OSError):
        os.makedirs(home, exist_ok=True)
    if os.access(home, os.W_OK):
        return home
    links = os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(prefix="coxian-kernels-")
    atexit.register(shutil.rmtree, links, ignore_errors=True)
    for compiled in Path(home).absolute().glob("*/*.nb?"):
        link = Path(links, *compiled.parts[-2:])
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(compiled)
    return links


@cache
def _fingerprint(module_name: str) -> str:
    """Numba checks only a kernel's own file, but compiles in its callees and constants too."""
    module = sys.modules[module_name]
    names = vars(module)
    callees = {v.__module__ for v in names.values() if numba.extending.is_jitted(v)}
    constants = {name: v for name, v in names.items() if isinstance(v, int | float)}
    parts = [numba.__version__, module_name, inspect.getsource(module), repr(constants)]
    parts += map(_fingerprint, sorted(callees - {module_name}))
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:16]
