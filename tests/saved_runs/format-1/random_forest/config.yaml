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
  drop:
  - bought
  - grade
  dates: []
  categorical: []
  ordered: {}
  sample: null
split:
  type: time
  column: day
  validation: 0.2
  test: 0.15
  gap: 2d
  group: null
  folds: null
  seed: 0
model:
  type: random_forest
  max_depth: null
  min_samples_leaf: 1
  min_samples_split: 2
  max_features: 1.0
  criterion: squared_error
  max_leaf_nodes: null
  min_impurity_decrease: 0.0
  ccp_alpha: 0.0
  class_weight: null
  oob_score: true
  n_estimators: 6
  bootstrap: true
  max_samples: null
metrics:
- rmsle
- r2_log
- mae
threshold: null
repeats: 1
gates:
- metric: rmsle
  max: 0.5
- finding: leakage
silence: []
