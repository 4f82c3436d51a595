"""A button that starts background work, with the work's progress and a way to cancel it."""

from typing import Any

import dash_mantine_components as dmc
from dash import Input, Output, State, callback, dcc, html, no_update
from dash.development.base_component import Component

from coxian_app.service import jobs
from coxian_app.ui.components import Content, error_notice, info_notice, job_progress, page
from coxian_app.web.identity import current_account


class JobPanel:
    """Make one at import, since it registers its callbacks.

    Its owner answers a click on `start` with `started`, and reads the job's result from `result`.
    """

    def __init__(self, name: str) -> None:
        self.start, self.result = f"{name}-start", f"{name}-result"
        self.job, self._poll, self._message = f"{name}-job", f"{name}-poll", f"{name}-message"
        self._running, self._meter = f"{name}-running", f"{name}-meter"
        self._cancel = f"{name}-cancel"
        # The job's id and a message: give one of them, and `no_update` or None for the other.
        self.started = [
            Output(self.job, "data"),
            Output(self._message, "children", allow_duplicate=True),
        ]
        callback(
            Output(self._meter, "children"),
            Output(self._running, "hidden"),
            Output(self._poll, "disabled"),
            Output(self.start, "disabled"),
            Output(self._message, "children"),
            Output(self.result, "data"),
            Output(self._cancel, "display"),
            Input(self.job, "data"),
            Input(self._poll, "n_intervals"),
            prevent_initial_call=True,
            # A tick would otherwise discard an answer that takes longer than the interval.
            running=[(Output(self._poll, "max_intervals"), 0, -1)],
        )(_follow)
        callback(
            Input(self._cancel, "n_clicks"), State(self.job, "data"), prevent_initial_call=True
        )(_cancel)

    def layout(self, label: str, latest: jobs.JobStatus | None, *beside: Content) -> Component:
        """With the latest job, a reloaded page picks up where it was."""
        active = latest if latest and latest.active else None
        meter = job_progress(active.share, active.step) if active else None
        running = [
            html.Div(meter, id=self._meter),
            dmc.Button("Cancel", id=self._cancel, variant="default", display=_if_own(active)),
        ]
        button = dmc.Button(label, id=self.start, disabled=bool(active))
        return page(
            html.Div([*beside, button], className="fit-start"),
            html.Div(html.Div(running, className="job"), id=self._running, hidden=not active),
            html.Div(error_notice(latest.error) if latest else None, id=self._message),
            dcc.Store(self.job, data=active.id if active else None),
            dcc.Store(self.result),
            dcc.Interval(self._poll, interval=300, disabled=not active),
        )


def _follow(job_id: str | None, _: int) -> tuple[Any, ...]:
    if job_id is None:
        return (no_update,) * 7
    job = jobs.status(current_account(), job_id)
    if job.active:
        meter = job_progress(job.share, job.step)
        return meter, False, False, True, no_update, no_update, _if_own(job)
    if job.state == "done":
        return None, True, True, False, None, job.result, no_update
    stopped = error_notice(job.error) or info_notice("Cancelled. Nothing has changed.")
    return None, True, True, False, stopped, no_update, no_update


def _if_own(job: jobs.JobStatus | None) -> Any:
    return "block" if job and job.own else "none"


def _cancel(clicks: int | None, job_id: str | None) -> None:
    if clicks and job_id:
        jobs.cancel(current_account(), job_id)
