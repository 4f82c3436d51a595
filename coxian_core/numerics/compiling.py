"""How a kernel is compiled and where its machine code is kept."""

import atexit
import hashlib
import inspect
import logging
import os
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
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function, inline: Literal["never", "always"] = "never") -> Function:
    """Compile on first call, cache on disk, and release the GIL so that threads use all cores."""
    # Numba checks only a kernel's own file, so it would keep stale code after a callee changed.
    folder = Path(_home(), _fingerprint(function.__module__))
    default, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)  # type: ignore
    try:
        compiler: Any = numba.njit(cache=True, nogil=True, error_model="numpy", inline=inline)
        return compiler(function)
    finally:
        numba.config.CACHE_DIR = default  # type: ignore


def inlined(function: Function) -> Function:
    """A kernel called once a patient, where passing arrays would cost more than the work."""
    return kernel(function, inline="always")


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
    for compiled in Path(home).absolute().glob("*/*/*.nb?"):
        link = Path(links, *compiled.parts[-3:])
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(compiled)
    return links


@cache
def _fingerprint(module_name: str) -> str:
    module = sys.modules[module_name]
    callees = {v.__module__ for v in vars(module).values() if numba.extending.is_jitted(v)}
    parts = [inspect.getsource(module), *map(_fingerprint, sorted(callees - {module_name}))]
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:16]
