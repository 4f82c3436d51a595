"""The analyst's report, described once and shown as a page, an HTML file, CSV and Excel."""
