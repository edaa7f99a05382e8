data:
  init_args:
    share_noise: 0.15
