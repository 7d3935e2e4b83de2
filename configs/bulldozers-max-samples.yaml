# Blue Book for Bulldozers: quicker trees on a large table.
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
  max_samples: 20000    # each tree draws its own sample of all the training rows
  oob_score: true
metrics: [rmsle, r2_log]
