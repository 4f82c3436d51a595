"""Real server processes, started on loopback and always stopped."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

COXIAN = [sys.executable, "-c", "import sys, coxian_app.cli as c; sys.exit(c.main())"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, seconds=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still waiting after {seconds} s."
        time.sleep(0.05)
    return value


def environment(**settings):
    """This process's environment with only these COXIAN_ settings."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("COXIAN_")}
    return kept | {f"COXIAN_{name.upper()}": str(value) for name, value in settings.items()}


@dataclass
class Process:
    child: subprocess.Popen
    log_path: Path
    url: str = ""

    @property
    def log(self):
        return self.log_path.read_text()

    @property
    def set_up_link(self):
        return re.search(r"\S+/welcome/\S+", self.log)[0]

    def wait_until_logged(self, text, seconds=300):
        wait_for(lambda: text in self.log or self.child.poll() is not None, seconds)
        assert text in self.log, self.log

    def kill(self):
        """As a power cut would, with all of its children."""
        with suppress(ProcessLookupError):
            if self.child.returncode is None:
                os.killpg(self.child.pid, signal.SIGKILL)
        self.child.wait()


@contextmanager
def running(command, ready=None, **options):
    """Run a command, and wait until it has written `ready`."""
    with NamedTemporaryFile() as log:
        child = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True, **options)
        process = Process(child, Path(log.name))
        try:
            if ready:
                process.wait_until_logged(ready)
            yield process
        finally:
            process.kill()


@contextmanager
def serving(data_dir, port=None, options=(), **settings):
    """`coxian serve`, ready. Settings are named as in `Settings`: `serving(path, demo=0)`."""
    port = port or free_port()
    command = [*COXIAN, "serve", "--port", str(port), "--data-dir", str(data_dir), *options]
    with running(command, "Coxian is ready", env=environment(**settings)) as server:
        server.url = f"http://127.0.0.1:{port}"
        yield server
