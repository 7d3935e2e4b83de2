"""One function for each command. The command line and Python both call these."""
