score:
  path: /example/scored.csv
  truth: bought
  probability: p
  id: id
metrics:
- accuracy
- balanced_accuracy
- f1
- roc_auc
- log_loss
