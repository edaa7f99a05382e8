trainer:
  max_epochs: 4
model:
  init_args:
    finetune: true
    lr: 1.0e-4
    freeze_word_embeddings: true
data:
  init_args:
    validation_fraction: 0.15
