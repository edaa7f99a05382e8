seed_everything: 0
trainer:
  devices: 1
  gradient_clip_val: 1.0
  num_sanity_val_steps: 0
  log_every_n_steps: 10
  enable_model_summary: false
  # The loaders share out whole bags themselves.
  use_distributed_sampler: false
model:
  class_path: llp_lightning.modules.LLPModule
data:
  class_path: llp_lightning.data.BagDataModule
