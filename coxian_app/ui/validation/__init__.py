"""The Validation tab of a fit's page, and the sentence that sums it up."""
