# Blue Book for Bulldozers: a blend of boosting, a Gaussian process and a linear model.
dataset:
  type: bulldozers
  log_target: true      # the competition scores the error of the log price
split:
  type: time
  column: saledate
  validation: 2012-01-01
model: auto
metrics: [rmsle, r2_log]
refit: true             # the saved model learns from 2012 too, as a submission's should
