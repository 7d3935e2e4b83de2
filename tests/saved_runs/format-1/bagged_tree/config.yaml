name: bagged_tree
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
  log_target: false
  id: id
  drop:
  - bought
  - grade
  dates: []
  categorical: []
  ordered: {}
  sample: null
split:
  type: random
  column: null
  validation: 0.2
  test: 0.15
  gap: null
  group: null
  folds: null
  seed: 0
model:
  type: tree
  max_depth: null
  min_samples_leaf: 1
  min_samples_split: 2
  max_features: null
  criterion: squared_error
  max_leaf_nodes: null
  min_impurity_decrease: 0.0
  ccp_alpha: 0.0
  class_weight: null
  oob_score: false
  bagging:
    n_estimators: 3
    max_samples: 0.5
    bootstrap: true
    oob_score: false
  splitter: best
metrics:
- rmse
- mae
- r2
threshold: null
repeats: 1
gates: []
silence: []
