model:
  init_args:
    loss: OracleLoss
