model:
  init_args:
    loss: DLLPLoss
