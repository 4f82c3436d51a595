"""People, the audit trail, publishing and erasure, in the browser."""

from playwright.sync_api import expect
from support.browser import accessibility_faults, visit
from support.installations import PASSWORD, add_account, add_cohort, small_cohort
from support.stored import add_fitted_cohort

from coxian_app.service import people, sign_in


def test_a_person_is_added_chooses_a_password_and_is_disabled(page_of, site_store, watch):
    add_cohort(small_cohort(4), "<i>Ward</i> cohort")
    page, newcomer = page_of("administrator"), page_of(None)
    visit(page, "/admin/people")
    page.get_by_role("button", name="Add a person").click()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("dialog")).to_contain_text("Give a user name")
    page.get_by_label("User name").fill("Registrar")
    page.locator("#people-cohorts").click()
    page.get_by_role("option", name="<i>Ward</i> cohort").click()
    page.get_by_role("button", name="Save").click()
    row = page.get_by_role("row").filter(has_text="registrar")
    expect(row).to_contain_text("<i>Ward</i> cohort")

    newcomer.goto(page.locator("#people-link").inner_text())
    page.get_by_role("button", name="Close").click()
    assert accessibility_faults(newcomer) == []
    newcomer.get_by_label("New password").fill(PASSWORD)
    newcomer.get_by_label("The same again").fill(PASSWORD)
    newcomer.get_by_role("button", name="Save and sign in").dblclick()
    expect(newcomer.locator(".account-name")).to_have_text("registrar")
    visit(newcomer, "/admin/people")
    expect(newcomer.locator("h1")).to_have_text("Not available to you")

    row.get_by_role("button").click()
    page.get_by_label("Disabled").check()
    page.get_by_role("button", name="Save").click()
    expect(row).to_contain_text("Disabled")
    watch.allow("status of 401")
    newcomer.get_by_role("link", name="Go to the start page").click()
    expect(newcomer.locator("h1")).to_have_text("Sign in")

    visit(page, "/admin/audit")
    page.get_by_label("Person, cohort or detail").fill("registrar")
    expect(page.locator("tbody tr").first).to_contain_text("disabled account")
    expect(page.locator("tbody tr").last).to_contain_text("added account")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export as CSV").click()
    assert len(download.value.path().read_text().splitlines()) == page.locator("tr").count()


def test_a_stale_form_and_a_reset_at_the_foot_of_a_long_list(administrator_page, site_store):
    page, others = administrator_page, [add_account(f"zz-{n:02}", ["clinician"]) for n in range(25)]
    visit(page, "/admin/people")
    page.get_by_role("button", name="Edit zz-23").click()
    page.get_by_role("checkbox", name="Analyst").check()
    people.change(site_store.everything, others[23].id, ["clinician"], [], disabled=True)
    page.get_by_role("button", name="Save").click()
    row = page.get_by_role("row").filter(has_text="zz-23")
    expect(row).to_contain_text("clinician, analyst")
    expect(row).to_contain_text("Disabled")

    page.get_by_role("button", name="Edit zz-24").click()
    page.get_by_role("button", name="Reset password").click()
    page.get_by_role("button", name="Reset", exact=True).click()
    expect(page.locator("#people-link")).to_be_in_viewport(ratio=1)
    page.mouse.click(5, 500)
    assert page.request.get(page.locator("#people-link").inner_text()).ok


def test_a_model_is_rolled_back_and_a_patient_and_the_cohort_are_erased(analyst_page, site_store):
    page, (cohort_id, _) = analyst_page, add_fitted_cohort(site_store.analyst, "To be erased")
    visit(page, f"/cohorts/{cohort_id}")
    expect(page.locator(".badge", has_text="Published")).to_be_visible()
    expect(page.locator(".badge", has_text="Not validated")).to_be_visible()
    page.get_by_role("button", name="Roll back version 1").click()
    page.get_by_role("button", name="Roll back", exact=True).click()
    expect(page.get_by_text("No model is published")).to_be_visible()
    expect(page.locator(".badge", has_text="Published")).to_have_count(0)

    page.get_by_label("One patient").press_sequentially("MRN-0012\n")  # as a scanner types
    expect(page.get_by_role("button", name="Erase patient MRN-0012")).to_be_visible()
    page.get_by_label("One patient").fill("mrn-0003")
    page.get_by_role("button", name="Find patient").click()
    expect(page.get_by_text("MRN-0003 is in 1 extract")).to_be_visible()
    page.get_by_role("button", name="Erase patient MRN-0003").dblclick()
    expect(page.locator("#cohort-totals .stat-value").first).to_have_text("59")

    page.get_by_role("button", name="Erase cohort").click()
    expect(page.get_by_text("Type the cohort's name")).to_be_visible()
    page.get_by_label("The whole cohort").fill("To be erased")
    page.get_by_role("button", name="Erase cohort").dblclick()
    expect(page.locator("h1")).to_have_text("Cohorts")
    expect(page.get_by_text("To be erased")).to_have_count(0)


def test_a_stale_move_to_a_password_keeps_the_one_chosen_meanwhile(administrator_page, site_store):
    page, other = administrator_page, site_store.everything
    mover = people.add(other, "mover", ["clinician"], [], single_sign_on=True)
    visit(page, "/admin/people")
    page.get_by_role("button", name="Edit mover").click()
    page.get_by_label("Uses single sign-on").uncheck()
    people.change(other, mover.id, ["clinician"], [], disabled=False, single_sign_on=False)
    sign_in.choose_password(people.issue_link(other, mover.id), "", PASSWORD, "")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved mover.")).to_be_visible()
    assert sign_in.with_password("mover", PASSWORD, "")
