name: tree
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
  ordered:
    kind:
    - c
    - b
    - a
  sample: null
split:
  type: random
  column: null
  validation: null
  test: 0.15
  gap: null
  group: null
  folds: 2
  seed: 0
model:
  type: tree
  max_depth: 4
  min_samples_leaf: 1
  min_samples_split: 2
  max_features: null
  criterion: gini
  max_leaf_nodes: null
  min_impurity_decrease: 0.0
  ccp_alpha: 0.0
  class_weight: null
  oob_score: false
  bagging: null
  splitter: best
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
