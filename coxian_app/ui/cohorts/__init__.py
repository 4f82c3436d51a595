"""Pieces of the pages on which cohorts are imported and described."""
