recipe: single
trainer:
  max_epochs: 10
data:
  init_args:
    validation_fraction: 0.1
