"""The rolling method: a patient's multiplier is estimated afresh at the time of each forecast."""
