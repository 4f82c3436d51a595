"""The WSGI entry: `gunicorn app:server`. `python app.py` is the same as `coxian serve`."""

import sys

from coxian_app.cli import main, set_up_libraries
from coxian_app.settings import Settings

if __name__ == "__main__":
    sys.exit(main(["serve", *sys.argv[1:]]))
else:
    set_up_libraries()
    from coxian_app.web.application import start

    app = start(Settings.from_environment())
    server = app.server
