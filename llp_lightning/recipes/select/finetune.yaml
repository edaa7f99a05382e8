trainer:
  max_epochs: 3
model:
  init_args:
    finetune: true
    lr: 3.0e-5
    freeze_word_embeddings: true
data:
  init_args:
    validation_fraction: 0.15
