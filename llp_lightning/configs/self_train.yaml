recipe: self_train
trainer:
  max_epochs: 4
  enable_checkpointing: false
model:
  init_args:
    # On bags of one text, this is the cross-entropy.
    loss: llp_lightning.losses.DLLPLoss
    lr: 4.0e-3
