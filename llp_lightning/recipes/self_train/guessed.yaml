# Guesses from the classes' names cover every text already. Later rounds would only shrink the rare classes.
model:
  init_args:
    lr: 2.0e-2
self_train:
  rounds: 1
