"""A publication keeps its own validations, and a validation keeps its forecasts."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("publications", sa.Column("validations", sa.Text(), nullable=True))
    op.create_table(
        "held_out_forecasts",
        sa.Column("fit_id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("extract_id", sa.Text(), nullable=False),
        sa.Column("parquet", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("fit_id", "kind", name="pk_held_out_forecasts"),
        *(
            sa.ForeignKeyConstraint(
                [f"{owner}_id"],
                [f"{owner}s.id"],
                name=f"fk_held_out_forecasts_{owner}_id",
                ondelete="CASCADE",
            )
            for owner in ("fit", "extract")
        ),
    )
    for column in ("fit_id", "extract_id"):
        op.create_index(f"ix_held_out_forecasts_{column}", "held_out_forecasts", [column])

    # Clinicians go on reading the verdict that they were reading.
    db = op.get_bind()
    made: dict[str, dict] = {}
    attached = "SELECT fit_id, kind, content FROM attachments WHERE kind LIKE 'validation%'"
    for fit_id, kind, content in db.execute(sa.text(attached)).all():
        made.setdefault(fit_id, {})[kind] = json.loads(content)
    keep = sa.text("UPDATE publications SET validations = :kept WHERE fit_id = :fit_id")
    for fit_id, validations in made.items():
        db.execute(keep, {"kept": json.dumps(validations), "fit_id": fit_id})
