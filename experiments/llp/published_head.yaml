# The paper's own way to fine-tune: one bag a step, and a plain head at the encoder's rate. RoBERTa learns nothing so.
model:
  init_args:
    standardize: false
    head_lr: null
