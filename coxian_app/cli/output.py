"""What commands put out: progress on standard error, and files that are whole or absent."""

import contextlib
import os
import secrets
import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from coxian_core.data.spec import Progress
from coxian_core.errors import InputError

SECONDS_BETWEEN_REPEATS = 2.0


def progress_printer() -> Progress:
    """A `Progress` that prints each new step, and a long step's share now and then."""
    last_step, last_printed = "", 0.0

    def report(share: float, step: str) -> None:
        nonlocal last_step, last_printed
        now = time.monotonic()
        if step != last_step or now - last_printed >= SECONDS_BETWEEN_REPEATS:
            last_step, last_printed = step, now
            print(f"[{share:4.0%}] {step}", file=sys.stderr, flush=True)

    return report


@contextlib.contextmanager
def output_file(path: str | Path, inputs: Iterable[str | Path | None] = ()) -> Iterator[Path]:
    """Yield a draft path that replaces `path` if the block ends without an error.

    Enter it before the work: a path that cannot be written, or that is one of the command's
    `inputs`, is refused at once.
    """
    target = Path(path)
    if target.is_dir():
        raise InputError(f"'{path}' is a folder. Give the name of a file to write.")
    if target.exists() and not target.is_file():  # a pipe or /dev/stdout cannot be replaced
        yield target
        return
    target = target.resolve()
    if any(Path(given).resolve() == target for given in inputs if given):
        raise InputError(
            f"'{path}' is also an input or another output. Choose another name for the output."
        )
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"'{path}' is read-only. Choose another name for the output.")
    draft = target.with_name(f".coxian-{secrets.token_hex(4)}{target.suffix}")
    try:
        draft.touch(exist_ok=False)
    except OSError as error:
        raise InputError(
            f"Cannot write '{path}': {error.strerror}. "
            "Choose a folder that exists and that you can write to."
        ) from error
    draft.unlink()  # so that a process killed during the work leaves nothing behind
    try:
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
