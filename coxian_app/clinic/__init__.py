"""What clinicians are told about patients, worked out with no database and no Dash."""
