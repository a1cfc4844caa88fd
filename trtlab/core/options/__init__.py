"""The options that users give, each declared once."""
