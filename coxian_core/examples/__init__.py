"""Simulated cohorts to try the methods on."""
