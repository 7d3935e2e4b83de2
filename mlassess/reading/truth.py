from mlassess.reading.labels import TRUTH, TRUTH_PAIRS

__all__ = ["TRUTH", "TRUTH_PAIRS"]
