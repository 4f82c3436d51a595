"""The waiting-list model: a non-linear marker, a shared frailty, and transplant.

docs/transplant.md gives the formulas.
"""
