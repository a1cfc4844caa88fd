"""Where a shape's time goes: by module, kind of work or source line, and how near it is to its floor."""
