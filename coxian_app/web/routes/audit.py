"""The audit trail as a CSV file."""

from collections.abc import Iterator
from dataclasses import fields

import pandas as pd
from flask import Blueprint, Response, request

from coxian_app.service import audit
from coxian_app.spreadsheet import to_csv
from coxian_app.web.downloads import attachment
from coxian_app.web.identity import current_account

blueprint = Blueprint("audit", __name__)


@blueprint.get("/admin/audit.csv")
def export() -> Response:
    given = {field.name: request.args.get(field.name, "") for field in fields(audit.Search)}
    batches = audit.export(current_account(), audit.Search(**given))

    def lines() -> Iterator[bytes]:
        yield to_csv(pd.DataFrame(columns=audit.COLUMNS), for_excel=True)
        for batch in batches:
            _heading, _, rows = to_csv(pd.DataFrame(batch)).partition(b"\n")
            yield rows

    return attachment(lines(), "audit-trail.csv")
