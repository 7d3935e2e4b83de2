name: sgd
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
  target: bought
  positive: null
  log_target: false
  id: id
  drop:
  - amount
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
  type: sgd
  class_weight: null
  oob_score: false
  bagging: null
  loss: log_loss
  penalty: l2
  alpha: 0.0001
  l1_ratio: 0.15
  fit_intercept: true
  max_iter: 1000
  tol: 0.001
  n_iter_no_change: 5
  shuffle: true
  epsilon: 0.1
  learning_rate: optimal
  eta0: null
  power_t: 0.5
  early_stopping: false
  validation_fraction: 0.1
  average: false
metrics:
- accuracy
- balanced_accuracy
- f1
- roc_auc
- log_loss
threshold:
  maximize: f1
repeats: 2
gates: []
silence: []
