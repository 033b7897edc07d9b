"""Explaining a run to people: the reason for each row, and report.html."""
