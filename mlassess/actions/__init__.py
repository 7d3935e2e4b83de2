"""What the commands other than `train` and `sweep` do, one to a file, with no terminal in sight."""
