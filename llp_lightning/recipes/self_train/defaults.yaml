recipe: self_train
trainer:
  max_epochs: 4
  # Under Adam, clipping the first steps enlarges the later ones, which learn the wrong labels.
  gradient_clip_val: null
  enable_checkpointing: false
model:
  init_args:
    # On bags of one text, this is the cross-entropy.
    loss: llp_lightning.losses.DLLPLoss
    lr: 3.0e-3
