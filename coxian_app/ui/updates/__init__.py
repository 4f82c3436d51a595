"""Updates of a cohort, and the watch on its model."""
