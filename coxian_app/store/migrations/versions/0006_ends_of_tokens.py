"""An API token may be issued for a set time."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("api_tokens", sa.Column("ends_at", sa.DateTime(), nullable=True))
