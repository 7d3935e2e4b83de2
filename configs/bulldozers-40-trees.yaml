# Blue Book for Bulldozers: forty trees, with an out-of-bag score.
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
  oob_score: true
metrics: [rmsle, r2_log]
