"""What users see of a study: text, plots, the HTML report, and the sections that it shares with the lab."""
