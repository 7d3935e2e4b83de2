# Blue Book for Bulldozers: one tree small enough to read with `explain --tree`.
dataset:
  type: bulldozers
  log_target: true      # the competition scores the error of the log price
split:
  type: time
  column: saledate
  validation: 2012-01-01
model:
  type: tree
  max_depth: 3
metrics: [rmsle, r2_log]
