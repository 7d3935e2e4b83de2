# A time split on a small table. The auctions are made up, so this works offline.
task: regression
dataset:
  path: ../data/made-up-auctions.csv
  target: price
  log_target: true      # errors in price are proportional, so fit the logarithm
  id: lot               # names the rows; never a feature
  dates: [sold]
  ordered:
    condition: [poor, fair, good, excellent]
split:
  type: time
  column: sold
  validation: 2024-01-01
  test: 2024-09-01      # sealed until `mlassess test`
model:
  type: random_forest
  n_estimators: 100
  min_samples_leaf: 3
  max_features: 0.5     # a fraction; 1 would be a single feature
  oob_score: true
metrics: [rmsle, mae, r2_log]
gates:
  - {metric: rmsle, max: 0.25}   # `train` exits 1 above this
  - {finding: leakage}
