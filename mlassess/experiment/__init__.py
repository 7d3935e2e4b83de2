"""Folds and seeds: fit workflows, assess them, keep one."""
