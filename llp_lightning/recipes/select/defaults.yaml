recipe: select
trainer:
  enable_checkpointing: false
