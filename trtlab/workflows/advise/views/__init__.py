"""Profile advice for people to read: the summary, the plot and the page."""
