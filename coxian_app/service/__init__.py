"""What people can do. Each function takes the account first, checks its role and its grant for
the cohort, and writes the audit trail."""
