from mlassess.datasets.target import against_rest, find_class

__all__ = ["against_rest", "find_class"]
