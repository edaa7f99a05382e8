# The rates as printed, up to 3e-3. They only work with a warm-up that is stepped once an epoch, and so never ends.
extends: published_head.yaml
model:
  init_args:
    lr: ${vars.published.${vars.encoder}.lr}
    schedule: linear_per_epoch
