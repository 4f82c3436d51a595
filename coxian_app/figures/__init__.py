"""Plotly figures as plain dicts. They draw numbers computed elsewhere."""
