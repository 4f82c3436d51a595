"""gunicorn's settings, shared by `coxian serve` and `gunicorn app:server`."""

import os
from typing import Any

LISTENING_AT = "COXIAN_LISTENING_AT"

worker_class = "gthread"
threads = 8
timeout = 600  # a process must start within this, and the first start compiles the kernels
graceful_timeout = 5  # a job that is cut short is run again
control_socket_disable = True


def when_ready(arbiter: Any) -> None:
    """Tell the application its address, for the link that it prints."""
    os.environ[LISTENING_AT] = str(arbiter.LISTENERS[0])
