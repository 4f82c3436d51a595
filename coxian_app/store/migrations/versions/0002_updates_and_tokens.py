"""Unattended updates: files that wait, extracts that expire, erased patients and API tokens."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("extracts", sa.Column("kept_until", sa.DateTime(), nullable=True))
    op.add_column("uploads", sa.Column("waits_until", sa.DateTime(), nullable=True))
    # SQLite changes a column by dropping its table, which would delete the chunks with it.
    op.execute("CREATE TABLE kept_chunks AS SELECT upload_id, position, data FROM upload_chunks")
    op.execute("DELETE FROM upload_chunks")
    with op.batch_alter_table("uploads") as uploads:
        uploads.alter_column("account_id", existing_type=sa.Text(), nullable=True)
    op.execute("INSERT INTO upload_chunks (upload_id, position, data) SELECT * FROM kept_chunks")
    op.drop_table("kept_chunks")
    op.create_table(
        "erased_patients",
        sa.Column("cohort_id", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        _part_of("erased_patients", "cohort"),
        sa.PrimaryKeyConstraint("cohort_id", "digest", name="pk_erased_patients"),
    )
    op.create_index("ix_erased_patients_cohort_id", "erased_patients", ["cohort_id"])
    op.create_table(
        "api_tokens",
        *(
            sa.Column(name, sa.Text(), nullable=False)
            for name in ("id", "token_hash", "name", "account_id", "cohort_id", "role")
        ),
        sa.Column("minute", sa.BigInteger(), nullable=False),
        sa.Column("requests", sa.BigInteger(), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        _part_of("api_tokens", "account"),
        _part_of("api_tokens", "cohort"),
        sa.PrimaryKeyConstraint("id", name="pk_api_tokens"),
        sa.UniqueConstraint("token_hash", name="uq_api_tokens_token_hash"),
    )
    op.create_index("ix_api_tokens_account_id", "api_tokens", ["account_id"])
    op.create_index("ix_api_tokens_cohort_id", "api_tokens", ["cohort_id"])


def _part_of(table: str, whole: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(
        [f"{whole}_id"], [f"{whole}s.id"], name=f"fk_{table}_{whole}_id", ondelete="CASCADE"
    )
