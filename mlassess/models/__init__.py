"""One adapter per model, behind the protocol in base.py. table.py lists them."""
