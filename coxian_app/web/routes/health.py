"""Checks for a load balancer or a container. They say nothing about the data."""

from flask import Blueprint
from flask.typing import ResponseReturnValue

from coxian_app.service import health
from coxian_app.web.security import public

blueprint = Blueprint("health", __name__)


@blueprint.get("/health/live")
@public
def live() -> ResponseReturnValue:
    return {"web": True}


@blueprint.get("/health")
@public
def ready() -> ResponseReturnValue:
    """Forecasts need no worker, so only the database decides the status."""
    state = health.check()
    return state, 200 if state["database"] else 503
