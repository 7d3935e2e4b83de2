"""Files to typed columns. One reader serves every command."""
