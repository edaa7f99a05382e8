data:
  init_args:
    protocol: skewed
