# The recipe of the LOPS paper.
model:
  init_args:
    finetune: true
    lr: 2.0e-5
self_train:
  neighbours: 0
