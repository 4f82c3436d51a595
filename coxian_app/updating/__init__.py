"""A cohort from one extract to the next: adding rows, and what changes. See docs/updates.md."""
