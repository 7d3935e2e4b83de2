# Blue Book for Bulldozers: larger leaves.
dataset:
  type: bulldozers
  log_target: true      # the competition scores the error of the log price
split:
  type: time
  column: saledate
  validation: 2012-01-01
model:
  type: random_forest
  n_estimators: 40
  min_samples_leaf: 3   # no leaf holds fewer rows
  oob_score: true
metrics: [rmsle, r2_log]
