"""Every route, page, callback and service function, tried by people who should not get through.

Pages are first used by someone entitled to everything, and their requests are then repeated by
the others. A new page or route fails here until ROLES says whom it is for, and a new callback
fails until the walk reaches it.
"""

import inspect
import re
import sys
from dataclasses import replace

import dash
import pytest
from support.clients import PAGE, take_csrf_token
from support.dash_tab import patient_request
from support.stored import add_fitted_cohort, upload_file
from support.walking import Observer, Request, explore, server_callbacks

from coxian_app.jobs import queue
from coxian_app.service import access, api_tokens, caseload, fits, imports
from coxian_app.service.access import Denied
from coxian_app.store import entries
from coxian_app.store.database import transaction
from coxian_app.store.tables import CohortRow

SECRET = "Confidential"  # in the name of the cohort, its patients and its files
OPEN_ROUTES = {
    "/health",
    "/health/live",
    "/sign-in",
    "/sign-in/callback",
    "/sign-in/provider",
    "/welcome/<token>",
}
ROLES = {  # by how the address starts
    ("/admin",): {"administrator"},
    ("/cohorts", "/import", "/fits", "/worked-example", "/uploads", "/downloads"): {"analyst"},
    ("/patient", "/unit", "/downloads/unit"): {"clinician", "analyst"},
    ("/not-found", "/password", "/session", "/sign-out"): {"clinician", "analyst", "administrator"},
}
ABOUT_ONESELF = {"audit.note_refusal", "sign_in.sign_out", "sign_in.change_password"}


def roles_for(path):
    path = "/not-found" if path == "/" else path
    starts = {start: roles for group, roles in ROLES.items() for start in group}
    matching = [start for start in starts if path.startswith(start)]
    assert matching, f"Say in ROLES who may use {path}."
    return starts[max(matching, key=len)]


@pytest.fixture
def ids(accounts):
    """Things that belong to a cohort which the outsider has not been granted."""
    owner = accounts.everything
    cohort_id, fit_id = add_fitted_cohort(owner, f"{SECRET} cohort", prefix=SECRET)
    upload_id = upload_file(owner, prefix=SECRET).id
    imports.begin(owner, upload_id, cohort_id=cohort_id)
    fits.choose_phases(owner, fit_id, 3 - fits.get(owner, fit_id).model.phases)  # one to compare
    api_tokens.issue(owner, owner.name, "clinician", cohort_id, "One to revoke")
    with transaction() as db:
        job_id = queue.add(db, "a job that waits", owner.id, cohort_id, {}).id
        [result] = entries.results(db, cohort_id)
    return {
        "cohort_id": cohort_id,
        "fit_id": fit_id,
        "patient_id": result.patient_id,
        "result_id": result.id,
        "upload_id": upload_id,
        "job_id": job_id,
    }


def address_of(template, ids):
    path = re.sub(r"<(?:\w+:)?(\w+)>", lambda slot: ids.get(slot[1], "anything"), template)
    return path + "?cohort={cohort_id}&patient={patient_id}".format(**ids)


def scripted(ids):
    """What a person would type, or a page's own JavaScript would set."""
    asked = patient_request(ids["cohort_id"], ids["patient_id"])
    return {
        ("erasure-patient", "value"): [ids["patient_id"]],
        ("upload-results", "data"): [{"id": ids["upload_id"]}],
        ("report-phases", "value"): ["1"],
        ("report-marker-of", "data"): ["markers"],
        ("unit-request", "data"): [asked | {"list": "", "rows": 50}],
        ("patient-request", "data"): [asked],
    }


@pytest.fixture
def walk(dashboard, client_of, ids, monkeypatch):
    """`walk(pages, routes)` gives the faults found, and the callbacks that were reached."""
    people = ("everything", "clinician", "analyst", "administrator", "outsider")
    clients = {name: client_of(name) for name in people}
    clients["nobody"] = dashboard.server.test_client()
    take_csrf_token(clients["nobody"], "/sign-in")
    observe = Observer(monkeypatch)

    def faults_of(request, roles):
        if observe(clients["nobody"], request).status not in (302, 401):
            yield "nobody got through"
        for role in {"clinician", "analyst", "administrator"} - roles:
            outcome = observe(clients[role], request)
            if outcome.written or (outcome.queries and not outcome.refused):
                yield f"the {role} role reached the store"
        # Administrators grant cohorts by name, and a new file belongs to no cohort yet.
        if roles != {"administrator"} and request.path.partition("?")[0] != "/uploads":
            outcome = observe(clients["outsider"], request)
            asked_for = any(each in query for each in ids.values() for query in outcome.queries)
            if outcome.written or (asked_for and not outcome.refused):
                yield "the outsider reached the cohort"
            if SECRET in outcome.text.replace(ids["patient_id"], ""):  # that id, they sent
                yield "the outsider was shown the cohort"

    def fill_in(body):
        """A job that a page starts is undone at once, so its followers get the one that waits."""
        parameters = inspect.signature(
            dashboard.callback_map[body["output"]]["callback"]
        ).parameters
        for name, given in zip(parameters, (*body["inputs"], *body["state"]), strict=False):
            if name == "job_id":
                given["value"] = ids[name]

    def run(pages, routes=()):
        faults, reached = [], set()
        for path in pages:
            entitled, address = clients["everything"], address_of(path, ids)
            for request, outcome in explore(observe, entitled, address, scripted(ids), fill_in):
                if outcome.status < 300 and "Something went wrong" not in outcome.text:
                    reached |= set() if outcome.refused else {request.name}
                roles = roles_for(path if request.body else request.path)
                faults += [f"{path}, {request.name}: {f}" for f in faults_of(request, roles)]
        for path, method in routes:
            request = Request(path, address_of(path, ids), {"a": 1} if method == "POST" else None)
            faults += [f"{path}: {fault}" for fault in faults_of(request, roles_for(path))]
        return faults, reached

    run.client = clients["everything"]
    return run


def test_every_route_but_the_listed_few_needs_a_sign_in(dashboard, installation):
    nobody, answered = dashboard.server.test_client(), set()
    take_csrf_token(nobody, "/sign-in")
    for rule in dashboard.server.url_map.iter_rules():
        for method in rule.methods:
            path = re.sub("<.*?>", "anything", rule.rule)
            script, person = (nobody.open(path, method=method, headers=h) for h in ({}, PAGE))
            if script.status_code not in (302, 401) or person.location != "/sign-in":
                answered.add(rule.rule)
    assert answered == OPEN_ROUTES
    assert nobody.get("/assets/session.js").status_code == 401
    with nobody.get("/assets/base.css") as stylesheet:
        assert stylesheet.status_code == 200


def test_pages_callbacks_and_routes_refuse_the_wrong_people(dashboard, walk):
    pages = [page["path_template"] or page["path"] for page in dash.page_registry.values()]
    routes = [
        (rule.rule, method)
        for rule in dashboard.server.url_map.iter_rules()
        for method in rule.methods & {"GET", "POST"}
        if dashboard.server.view_functions[rule.endpoint].__module__.startswith("coxian_app")
        and rule.rule not in OPEN_ROUTES | {"/sign-out", "/password"}
    ]
    faults, reached = walk(pages, routes)
    assert faults == []
    missed = {each["output"] for each in server_callbacks(walk.client)} - reached
    names = [dashboard.callback_map[output]["callback"].__name__ for output in missed]
    assert not names, f"Not reached: {', '.join(names)}. Add what they need to ids or scripted."


@pytest.mark.parametrize(
    ("check", "fault"), [("role", "administrator role reached"), ("grant", "outsider reached")]
)
def test_the_walk_notices_a_missing_check(walk, monkeypatch, check, fault):
    if check == "role":
        monkeypatch.setattr(access.Account, "holds", lambda *_: True)
    else:
        for module in (access, caseload):
            monkeypatch.setattr(
                module, "require_cohort", lambda db, _, id, *__: db.get(CohortRow, id)
            )
    faults, _ = walk(["/patient"])
    assert any(fault in each and "patient-shown" in each for each in faults)


def service_functions():
    """Those that a page may call: public, and with the account first."""
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith("coxian_app.service.") and module is not access:
            for name, function in inspect.getmembers(module, inspect.isfunction):
                parameters = list(inspect.signature(function).parameters.values())
                own = function.__module__ == module_name and not name.startswith("_")
                if own and parameters and parameters[0].name == "account":
                    yield f"{module_name.rpartition('.')[2]}.{name}", function, parameters[1:]


def test_every_service_function_checks_the_role_and_the_grant(accounts, ids):
    without_roles = replace(accounts.everything, roles=frozenset())
    let_through, tried = [], 0
    for name, function, parameters in service_functions():
        given = {
            p.name: ids.get(p.name) for p in parameters if p.name in ids or p.default is p.empty
        }
        # Administrators give tokens for cohorts by name, as they grant them.
        about_the_cohort = given.keys() & ids.keys() and name != "api_tokens.issue"
        for account in [without_roles, *[accounts.outsider] * bool(about_the_cohort)]:
            if name not in ABOUT_ONESELF:
                tried += 1
                try:
                    function(account, **given)
                    let_through.append((name, account.name))
                except Denied:
                    pass
    assert let_through == []
    assert tried > 50
