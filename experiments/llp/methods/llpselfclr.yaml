model:
  init_args:
    loss: LLPSelfCLRLoss
