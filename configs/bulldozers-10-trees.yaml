# Blue Book for Bulldozers: averaging ten trees.
dataset:
  type: bulldozers
  log_target: true      # the competition scores the error of the log price
split:
  type: time
  column: saledate
  validation: 2012-01-01
model:
  type: random_forest
  n_estimators: 10
metrics: [rmsle, r2_log]
