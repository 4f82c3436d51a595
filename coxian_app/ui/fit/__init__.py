"""Pieces of the pages that fit a cohort, report on a fit and compare fits."""
