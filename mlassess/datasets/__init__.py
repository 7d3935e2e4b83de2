"""Files in, typed columns out. One reader serves train, predict, score and init."""
