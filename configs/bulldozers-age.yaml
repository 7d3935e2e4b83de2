# Blue Book for Bulldozers: the tuned forest, with the machine's age as a derived column.
dataset:
  type: bulldozers
  log_target: true      # the competition scores the error of the log price
  na_values:
    YearMade: [1000]    # the year 1000 stands for an unknown one
  derive:
    age: year(saledate) - YearMade
split:
  type: time
  column: saledate
  validation: 2012-01-01
model:
  type: scratch_forest
  n_estimators: 40
  min_samples_leaf: 3
  max_features: 0.5
metrics: [rmsle, r2_log]
