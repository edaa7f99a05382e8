seed_everything: 0
trainer:
  devices: 1
  gradient_clip_val: 1.0
  num_sanity_val_steps: 0
  log_every_n_steps: 10
  enable_model_summary: false
  use_distributed_sampler: false
  enable_checkpointing: false
model:
  class_path: llp_lightning.modules.LLPModule
  init_args:
    encoder: encoder
    finetune: false
    max_length: null
    loss:
      class_path: llp_lightning.losses.CountLoss
      init_args: {}
data:
  class_path: llp_lightning.data.ProportionsDataModule
  init_args:
    texts: texts.csv
    keywords: null
    text_column: null
    pair_column: null
    seed: 0
    proportions: shares.csv
    group_column: null
    classes: null
recipe: select
report_texts: true
