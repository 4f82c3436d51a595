"""The Flask and Dash application around the service."""
