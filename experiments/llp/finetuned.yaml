# What the paper's four encoders share. The published rates are in published_rates.yaml.
model:
  init_args:
    finetune: true
    lr: 5.0e-5
trainer:
  max_epochs: ${vars.published.${vars.encoder}.epochs}
