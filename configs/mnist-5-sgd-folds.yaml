# The same linear model, scored on images it has not seen.
dataset:
  type: mnist
  positive: 5           # "is it a 5?"
split:
  folds: 3              # every training image is validated once
model:
  type: sgd
  loss: log_loss        # logistic regression
metrics: [accuracy, precision, recall, f1, roc_auc]
