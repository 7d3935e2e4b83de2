# Five against the rest with a linear model. Always answering "not 5" is already 90.965% right.
dataset:
  type: mnist
  positive: 5           # "is it a 5?"
split:
  type: none            # train on all 60,000 images; the 10,000 test images stay sealed
model:
  type: sgd
  loss: log_loss        # logistic regression
metrics: [accuracy, precision, recall, f1, roc_auc]
