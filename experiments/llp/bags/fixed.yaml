# What users have: the same bags in every epoch.
data:
  init_args:
    protocol: fixed
