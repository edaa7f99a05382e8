data:
  init_args:
    protocol: fixed
