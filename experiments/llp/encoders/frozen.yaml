# A head on the default encoder's cached vectors. The paper has no such row, so α and λ are those of its DistilBERT.
vars:
  encoder: distilbert
trainer:
  max_epochs: 10
  enable_checkpointing: false
