# Five against the rest with a forest, to set beside mnist-5-sgd.
dataset:
  type: mnist
  positive: 5           # "is it a 5?"
split:
  type: none            # train on all 60,000 images; the 10,000 test images stay sealed
model:
  type: scratch_forest  # random_forest is scikit-learn's
  n_estimators: 50
  oob_score: true       # a fair score without validation rows
metrics: [accuracy, precision, recall, f1, roc_auc]
