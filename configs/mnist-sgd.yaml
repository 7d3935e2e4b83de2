# All ten digits with a linear model: one classifier for each digit against the rest.
dataset:
  type: mnist
split:
  type: none            # train on all 60,000 images; the 10,000 test images stay sealed
model:
  type: sgd
  loss: log_loss        # logistic regression
metrics: [accuracy, f1, log_loss]
