"""The cohort, what to fit to it, and what its outcomes show without a model."""
