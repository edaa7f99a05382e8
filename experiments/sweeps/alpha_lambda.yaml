# For `wandb sweep` and `wandb agent`, or `lightning sweep`. Run it from the repository's root.
project: llp-lightning
command: ["${env}", llp-lightning, fit, --config, experiments/frozen_phrasebank.yaml, --save_model=false, "${args}"]
method: grid
metric:
  # It needs no labels, and α and λ do not rescale it. The paper's rule is last_epochs_loss, which they do.
  name: val_bag_brier
  goal: minimize
parameters:
  model.loss.alpha:
    values: [0.5, 1, 2, 3, 4]
  model.lambda_:
    values: [0, 0.01, 0.1, 1]
