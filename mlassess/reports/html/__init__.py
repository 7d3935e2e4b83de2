"""Self-contained pages and their figures, made from saved runs alone."""
