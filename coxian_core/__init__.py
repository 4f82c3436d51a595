"""Mixed models, Coxian phase-type survival and forecasts. See docs/python.md."""
