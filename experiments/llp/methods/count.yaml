model:
  init_args:
    loss: CountLoss
