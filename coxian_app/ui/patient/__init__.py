"""The pieces of the patient and unit pages."""
