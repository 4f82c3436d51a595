"""Finds every request that a page can make, and watches what each does to the database."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

from sqlalchemy import event

from coxian_app.service import audit
from coxian_app.store import database
from support.dash_tab import CALLBACKS, ROUTER, Tab, components_in, key_of

BOOKKEEPING = ("sessions", "audit")
EVENTS = ("n_clicks", "n_submit", "n_intervals")


@dataclass
class Request:
    name: str  # the callback's outputs, or the address
    path: str
    body: dict | None = None  # None: a GET

    def send(self, client):
        return client.post(self.path, json=self.body) if self.body else client.get(self.path)


@dataclass
class Outcome:
    status: int = 0
    text: str = ""
    reply: dict = field(default_factory=dict)
    refused: bool = False
    queries: list = field(default_factory=list)  # with their values
    written: set = field(default_factory=set)  # tables


class Observer:
    """Sends a request, notes its effects, and then puts the database back as it was."""

    def __init__(self, monkeypatch):
        self._outcome, self._saved = Outcome(), sqlite3.connect(":memory:")
        self._copy(lambda live: live.backup(self._saved))
        event.listen(database.engine(), "before_cursor_execute", self._on_statement)
        monkeypatch.setattr(audit, "note_refusal", self._on_refusal)

    def __call__(self, client, request):
        outcome = self._outcome = Outcome()
        with request.send(client) as response:
            outcome.status, outcome.text = response.status_code, response.data.decode("latin-1")
            outcome.reply = (request.body and response.get_json(silent=True)) or {}
        if outcome.written:
            self._copy(self._saved.backup)
        return outcome

    def _copy(self, how):
        with closing(database.engine().raw_connection()) as live:
            how(live.driver_connection)

    def _on_refusal(self, account, refusal, patient_id=None):
        self._outcome.refused = True

    def _on_statement(self, connection, cursor, statement, values, context, many):
        if context.isinsert or context.isupdate or context.isdelete:
            table = context.compiled.compile_state.dml_table.name
            self._outcome.written |= {table} - set(BOOKKEEPING)
        elif "JOIN sessions" not in statement:
            self._outcome.queries.append(f"{statement} {values}")


def explore(observe, client, address, scripted, fill_in):
    """Use a page as this client, pressing everything that appears. Yields requests and outcomes.

    `scripted` gives, by id and property, values to use in place of the page's own.
    `fill_in(body)` may change a request before it is sent.
    """
    send, tab = partial(observe, client), Tab(address)
    callbacks = server_callbacks(client)
    [router] = [each for each in callbacks if ROUTER in each["output"]]
    callbacks.remove(router)
    waiting, tried, links = [(router, None)], set(), set()
    while waiting:
        callback, change = waiting.pop(0)
        request = Request(callback["output"], CALLBACKS, tab.request(callback, change))
        for state in request.body["state"]:
            if (
                isinstance(state, dict)
                and (key := (key_of(state["id"]), state["property"])) in scripted
            ):
                state["value"] = scripted[key][0]
        fill_in(request.body)
        outcome = send(request)
        yield request, outcome
        tab.absorb(outcome.reply)
        links |= {
            component["props"].get("href", "")
            for component in components_in(outcome.reply)
            if component["type"] == "A"
        }
        for callback in callbacks:
            for change in _changes(tab, callback, scripted):
                if (attempt := repr((callback["output"], change))) not in tried:
                    tried.add(attempt)
                    waiting.append((callback, change))
    for link in sorted(link for link in links if link.startswith("/")):
        request = Request(link, link)
        yield request, send(request)


def server_callbacks(client):
    return [c for c in client.get("/_dash-dependencies").json if not c["clientside_function"]]


def _changes(tab, callback, scripted):
    """Ways to set a callback off on this page, as (id, property, value)."""
    if not any(map(tab.matching, (*callback["inputs"], *callback["state"]))):
        return
    for position, dependency in enumerate(callback["inputs"]):
        name = dependency["property"]
        if position and name not in EVENTS:  # every request carries all the values
            continue
        # A button may be out of sight, as Save is until the step before it is done.
        for component_id in tab.matching(dependency)[:1] or [dependency["id"]]:
            props = tab.props.get(key_of(component_id), {})
            values = [1] if name in EVENTS else _tabs_in(props) or [props.get(name)]
            for value in scripted.get((key_of(component_id), name), values):
                yield component_id, name, value


def _tabs_in(props):
    return [c["props"]["value"] for c in components_in(props) if c["type"] == "TabsTab"]
