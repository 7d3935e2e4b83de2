"""The steps of an experiment. Each joins stages that do not know each other."""
