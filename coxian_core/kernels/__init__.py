"""Compiled inner loops. They take and return plain arrays; the modules above them check input."""
