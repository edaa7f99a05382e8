# Add it to any config on an A100. AdamW is fused already, and Longformer's config checkpoints its activations.
tf32: true
trainer:
  accelerator: gpu
  precision: bf16-mixed
model:
  init_args:
    token_budget: 32768
