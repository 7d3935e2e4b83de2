# A first run: 1,797 small images of digits that come with scikit-learn. Needs no download.
dataset:
  type: digits
split:
  test: 0.15            # sealed until `mlassess test`; another 20% validates
model:
  type: random_forest
  n_estimators: 100
  oob_score: true       # also score each training row by the trees that never saw it
metrics: [accuracy, f1, log_loss]   # the first is the primary one
