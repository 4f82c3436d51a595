import io

import pytest
from support.installations import PASSWORD, add_cohort, small_cohort

from coxian_app.cli import main
from coxian_app.service import audit, people, publishing, sign_in
from coxian_app.service.access import Denied
from coxian_core.errors import InputError


def test_a_grant_holds_until_it_is_revoked_and_both_are_recorded(accounts):
    cohort_id, person = add_cohort(small_cohort(4)), accounts.outsider
    people.change(accounts.administrator, person.id, person.roles, [cohort_id], disabled=False)
    assert publishing.history(person, cohort_id) == []
    people.change(accounts.administrator, person.id, person.roles, [], disabled=False)
    with pytest.raises(Denied):
        publishing.history(person, cohort_id)
    trail, _ = audit.find(accounts.administrator, audit.Search(words="outsider"))
    assert [entry.action for entry in trail] == ["revoked cohort", "granted cohort"]


@pytest.mark.parametrize(
    ("name", "roles", "message"),
    [
        ("ANALYST ", ["analyst"], "already an account"),
        ("two\nlines", ["analyst"], "ordinary characters"),
        ("new", [], "at least one role"),
        ("new", ["owner"], "at least one role"),
    ],
)
def test_an_unusable_account_is_refused(accounts, name, roles, message):
    with pytest.raises(InputError, match=message):
        people.add(accounts.administrator, name, roles, [])


def test_the_last_administrator_cannot_be_removed(accounts):
    last = accounts.administrator
    for other in (accounts.everything, accounts.outsider):
        people.change(last, other.id, ["analyst"], [], disabled=False)
    for roles, disabled in [(["analyst"], False), (["administrator"], True)]:
        with pytest.raises(InputError, match="only administrator"):
            people.change(last, last.id, roles, [], disabled)
    assert people.person(last, last.id).roles == ["administrator"]


def test_a_stale_form_changes_only_what_was_edited_in_it(accounts):
    kept, withdrawn, added = (add_cohort(small_cohort(4)) for _ in range(3))
    first, second, person_id = accounts.administrator, accounts.everything, accounts.outsider.id
    shown = people.change(first, person_id, ["clinician", "analyst"], [kept, withdrawn], False)
    people.change(second, person_id, ["clinician"], [kept], disabled=True, single_sign_on=True)

    edited = [*shown.roles, "administrator"], [kept, withdrawn, added], False, False
    saved = people.change(first, person_id, *edited, shown.rights)

    assert (saved.disabled, saved.single_sign_on) == (True, True)
    assert (saved.roles, set(saved.cohorts)) == (["clinician", "administrator"], {kept, added})


def test_a_blocked_name_is_shown_and_can_be_unblocked(accounts):
    for _ in range(5):
        assert not people.person(accounts.administrator, accounts.analyst.id).blocked
        with pytest.raises(InputError, match="is wrong"):
            sign_in.with_password("Analyst", "a guess", "")
    assert [p.name for p in people.everyone(accounts.administrator) if p.blocked] == ["analyst"]
    assert audit.find(accounts.administrator, audit.Search(words="blocked"))[1] == 1
    people.unblock(accounts.administrator, accounts.analyst.id)
    assert sign_in.with_password("analyst", PASSWORD, "")


def test_the_command_line_gives_a_password_when_the_provider_is_lost(installation, monkeypatch):
    people.add(people.OPERATOR, "chief", ["administrator"], [], single_sign_on=True)
    monkeypatch.setattr("sys.stdin", io.StringIO(PASSWORD))
    assert (
        main(["account", "chief", "--password-stdin", f"--data-dir={installation.data_dir}"]) == 0
    )
    assert sign_in.with_password("chief", PASSWORD, "")


def test_the_command_line_adds_and_resets_accounts(installation, monkeypatch, capsys):
    cohort_id = add_cohort(small_cohort(4))
    command = ["account", "nurse", "--data-dir", str(installation.data_dir)]
    monkeypatch.setattr("sys.stdin", io.StringIO(f"short\n{PASSWORD}\n"))
    first = [*command, "--role", "clinician", "--cohort", "Test cohort", "--password-stdin"]
    assert (main(first), people.everyone(people.OPERATOR)) == (1, [])
    assert main(first) == 0
    assert sign_in.with_password("nurse", PASSWORD, "")

    assert main([*command, "--role", "analyst"]) == 0
    assert sign_in.invited_name(capsys.readouterr().out.split("/welcome/")[1].strip()) == "nurse"
    [nurse] = people.everyone(people.OPERATOR)
    assert (nurse.roles, list(nurse.cohorts)) == (["clinician", "analyst"], [cohort_id])
    assert not nurse.has_password
