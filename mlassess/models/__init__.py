"""One file for each kind of model. config/model.py lists them."""
