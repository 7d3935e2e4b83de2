name: linear
seed: 0
task: classification
dataset:
  separator: null
  decimal: null
  thousands: null
  encoding: utf-8
  date_format: null
  na_values: []
  coerce: []
  ignore_units: []
  sheet: null
  header_row: null
  skip_rows: []
  totals_row: null
  as_of: null
  tables: {}
  type: table
  path: /example/table.csv
  target: grade
  positive: null
  log_target: false
  id: id
  weight: null
  exposure: null
  drop:
  - amount
  - bought
  dates: []
  categorical: []
  numeric: []
  text: []
  ordered: {}
  derive:
    older: age + 1
  train_where: null
  sample: null
  join: []
split:
  type: time
  column: day
  file_order: null
  validation: 0.2
  test: 0.2
  gap: null
  group: null
  together: null
  id_parts: null
  neighbours: null
  folds: null
  stable: false
  hash_as_written: false
  seed: 0
forecast: null
model:
  type: linear
  class_weight: null
  oob_score: false
  alpha: null
  max_rows: null
metrics:
- accuracy
- balanced_accuracy
- f1
- roc_auc
- log_loss
quantile: null
monotone: {}
threshold: null
calibrate: false
refit: false
repeats: 1
gates: []
silence: []
