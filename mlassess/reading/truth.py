"""How false and true are written."""

# In lower case, false first.
TRUTH_PAIRS = (("false", "true"), ("0", "1"), ("no", "yes"), ("n", "y"), ("f", "t"))
TRUTH = {word: bool(bit) for pair in TRUTH_PAIRS for bit, word in enumerate(pair)}
