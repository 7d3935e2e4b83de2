"""Showing results: in a terminal, as Markdown, JUnit or HTML. All from saved runs alone."""
