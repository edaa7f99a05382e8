# The paper's method: TV* + λ·SSC.
extends: tv.yaml
model:
  init_args:
    lambda_: ${vars.published.${vars.encoder}.lambda}
