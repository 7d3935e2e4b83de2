# Blue Book for Bulldozers: one fully grown tree, which memorises its training rows.
dataset:
  type: bulldozers
  log_target: true      # the competition scores the error of the log price
split:
  type: time
  column: saledate
  validation: 2012-01-01
model:
  type: tree
metrics: [rmsle, r2_log]
