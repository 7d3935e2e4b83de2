# All ten digits with a forest.
dataset:
  type: mnist
split:
  type: none            # train on all 60,000 images; the 10,000 test images stay sealed
model:
  type: scratch_forest  # random_forest is scikit-learn's
  n_estimators: 100
  oob_score: true       # a fair score without validation rows
metrics: [accuracy, f1, log_loss]
