data:
  init_args:
    protocol: overlapping
