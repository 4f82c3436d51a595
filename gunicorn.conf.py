"""Read by `gunicorn app:server` when it is started in this folder."""

from coxian_app.web.gunicorn_config import *  # noqa: F403
