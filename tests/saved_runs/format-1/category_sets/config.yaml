name: category_sets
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
  type: time
  column: day
  validation: 0.2
  test: 0.15
  gap: 2d
  group: null
  folds: null
  seed: 0
model:
  type: scratch_forest
  max_depth: null
  min_samples_leaf: 1
  min_samples_split: 2
  max_features: sqrt
  class_weight: null
  oob_score: true
  n_estimators: 6
  bootstrap: true
  max_samples: null
  splitter: sets
metrics:
- accuracy
- balanced_accuracy
- f1
- roc_auc
- log_loss
threshold:
  maximize: f1
repeats: 1
gates: []
silence: []
