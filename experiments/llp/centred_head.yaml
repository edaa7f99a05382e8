# Our way to fine-tune, which is the default: four bags a step, centred on their mean, and a head at its own rate.
model:
  init_args:
    standardize: true
    head_lr: 1.0e-3
