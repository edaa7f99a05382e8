# A head on the default encoder's cached vectors. The paper has no such row, so α and λ are those of its DistilBERT.
vars:
  encoder: distilbert
model:
  init_args:
    lr: 5.0e-3
    weight_decay: 0.01
data:
  init_args:
    batch_size: 8
trainer:
  max_epochs: 10
  enable_checkpointing: false
