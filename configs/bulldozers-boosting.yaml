# Blue Book for Bulldozers: LightGBM, which splits on sets of categories.
dataset:
  type: bulldozers
  log_target: true      # the competition scores the error of the log price
split:
  type: time
  column: saledate
  validation: 2012-01-01
model:
  type: gradient_boosting
  n_estimators: 1000
  learning_rate: 0.03
  max_leaf_nodes: 63
  colsample_bytree: 0.5 # each tree sees a random half of the features
metrics: [rmsle, r2_log]
