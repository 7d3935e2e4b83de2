name: bagged_boosting
seed: 0
task: classification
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
  target: grade
  positive: null
  log_target: false
  id: id
  drop:
  - amount
  - bought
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
  type: gradient_boosting
  class_weight: null
  oob_score: false
  bagging:
    n_estimators: 2
    max_samples: 1.0
    bootstrap: true
    oob_score: false
  n_estimators: 4
  learning_rate: 0.1
  max_depth: null
  max_leaf_nodes: 6
  min_samples_leaf: 5
  l2_regularization: 0.0
  reg_alpha: 0.0
  max_features: null
  colsample_bytree: 1.0
  subsample: 1.0
metrics:
- accuracy
- balanced_accuracy
- f1
- roc_auc
- log_loss
threshold: null
repeats: 1
gates: []
silence: []
