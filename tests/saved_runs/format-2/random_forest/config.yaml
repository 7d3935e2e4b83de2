name: random_forest
seed: 0
task: regression
dataset:
  separator: null
  decimal: null
  thousands: null
  encoding: utf-8
  date_format: null
  na_values: []
  ignore_units: []
  sheet: null
  header_row: null
  skip_rows: []
  totals_row: null
  type: table
  path: /example/table.csv
  target: amount
  positive: null
  log_target: true
  id: id
  weight: null
  drop:
  - bought
  - grade
  dates: []
  categorical: []
  numeric: []
  text: []
  ordered: {}
  derive:
    big: size > 0
  train_where: null
  sample: null
split:
  type: time
  column: day
  validation: 0.2
  test: 0.2
  gap: null
  group: null
  together: null
  folds: null
  stable: false
  seed: 0
model:
  type: random_forest
  class_weight: null
  oob_score: false
  max_depth: 4
  min_samples_leaf: 1
  min_samples_split: 2
  max_features: 1.0
  criterion: squared_error
  max_leaf_nodes: null
  min_impurity_decrease: 0.0
  ccp_alpha: 0.0
  n_estimators: 3
  bootstrap: true
  max_samples: null
metrics:
- rmsle
- r2_log
- mae
threshold: null
calibrate: false
refit: true
repeats: null
gates: []
silence: []
