"""The `coxian` command.

Each module here that defines `register(subparsers)` is a command: it adds its parser and calls
`set_defaults(run=...)`, with `lasting=True` if it runs until stopped. Every module is imported at
start-up, so numerical and web libraries are imported inside `run`.
"""

import argparse
import atexit
import gc
import importlib
import io
import os
import pkgutil
import sys
from collections.abc import Sequence

from coxian_app import __version__
from coxian_core.errors import InputError

INTERRUPTED = 130  # what shells report for Ctrl-C


def build_parser() -> argparse.ArgumentParser:
    """The parser of every command."""
    parser = argparse.ArgumentParser(
        prog="coxian",
        description="Survival forecasts for one patient from a repeated biomarker.",
        epilog="Run 'coxian COMMAND --help' for a command's options.",
    )
    parser.add_argument("--version", action="version", version=f"coxian {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for found in pkgutil.iter_modules(__path__):
        module = importlib.import_module(f"{__name__}.{found.name}")
        if hasattr(module, "register"):
            module.register(subparsers)
    return parser


def set_up_libraries() -> None:
    """Call this before numpy is imported."""
    # Our matrices are tiny, so BLAS threads only contend.
    for setting in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM"):
        os.environ.setdefault(f"{setting}_THREADS", "1")
    # Arrow's own allocator keeps what each thread has freed: 230 MB for reading one large cohort.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    set_up_libraries()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # a redirect on Windows has no minus sign or χ
    try:
        arguments = build_parser().parse_args(argv)
        if "lasting" not in arguments:
            _collect_rarely()
        return int(arguments.run(arguments) or 0)
    except InputError as error:
        return _fail(str(error))
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return _fail(f"{place}{error.strerror or error}.")
    except KeyboardInterrupt:
        return INTERRUPTED


def _collect_rarely() -> None:
    """The imports' objects all last, and collecting among them takes a quarter of a short run."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def _fail(message: str) -> int:
    print(f"coxian: error: {message}", file=sys.stderr)
    return 1
