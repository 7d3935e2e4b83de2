"""Sweeps, and fitting on a Dask cluster."""
