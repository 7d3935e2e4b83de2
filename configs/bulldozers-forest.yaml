# Blue Book for Bulldozers: the tuned forest.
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
  max_features: 0.5     # each split chooses among a random half of the features
  oob_score: true
metrics: [rmsle, r2_log]
