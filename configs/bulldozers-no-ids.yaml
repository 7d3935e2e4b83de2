# Blue Book for Bulldozers: the tuned forest without MachineID, which drifts over time.
dataset:
  type: bulldozers
  log_target: true      # the competition scores the error of the log price
  drop: [MachineID]     # SalesID names the rows, so it is no feature either
split:
  type: time
  column: saledate
  validation: 2012-01-01
model:
  type: scratch_forest
  n_estimators: 40
  min_samples_leaf: 3   # no leaf holds fewer rows
  max_features: 0.5     # each split chooses among a random half of the features
  oob_score: true
metrics: [rmsle, r2_log]
