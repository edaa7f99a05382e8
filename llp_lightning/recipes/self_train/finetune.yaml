# The recipe of the LOPS paper.
trainer:
  gradient_clip_val: 1.0
model:
  init_args:
    finetune: true
    lr: 2.0e-5
self_train:
  threshold: 0.6
  neighbours: 0
