"""Runs on disk. Opening one imports nothing heavy and executes nothing."""
