"""Series as rows of (series, origin, step), which the usual workflow fits and assesses."""
