# Blue Book for Bulldozers: the from-scratch forest, given each category's mean price.
dataset:
  type: bulldozers
  log_target: true      # the competition scores the error of the log price
split:
  type: time
  column: saledate
  validation: 2012-01-01
model:
  type: scratch_forest
  n_estimators: 40
  min_samples_leaf: 3   # no leaf holds fewer rows
  max_features: 0.25    # each split chooses among a random quarter of the features
  bootstrap: false      # every tree learns from every row; the features drawn make them differ
  features:
    target_encoding: true   # a row's own price never enters the means that it is given
metrics: [rmsle, r2_log]
