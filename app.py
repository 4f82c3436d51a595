"""The WSGI entry: `gunicorn app:server`. `python app.py` is the same as `coxian serve`."""

import sys

from coxian_app.cli import main, use_one_blas_thread
from coxian_app.settings import Settings

if __name__ == "__main__":
    sys.exit(main(["serve", *sys.argv[1:]]))
else:
    use_one_blas_thread()
    from coxian_app.web.application import start

    app = start(Settings.from_environment())
    server = app.server
