name: blend
seed: 0
task: classification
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
  target: bought
  positive: null
  log_target: false
  id: id
  weight: null
  drop:
  - amount
  - grade
  dates: []
  categorical: []
  numeric: []
  text: []
  ordered: {}
  derive: {}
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
  type: blend
  class_weight: null
  oob_score: false
  members:
  - type: tree
    class_weight: null
    oob_score: false
    max_depth: 2
    min_samples_leaf: 1
    min_samples_split: 2
    max_features: null
    criterion: gini
    max_leaf_nodes: null
    min_impurity_decrease: 0.0
    ccp_alpha: 0.0
    bagging: null
    splitter: best
  - type: linear
    class_weight: null
    oob_score: false
    alpha: null
    max_rows: null
  weights:
  - 1.0
  - 1.0
metrics:
- accuracy
- balanced_accuracy
- f1
- roc_auc
- log_loss
threshold: null
calibrate: false
refit: false
repeats: null
gates: []
silence: []
