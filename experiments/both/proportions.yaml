data:
  init_args:
    keywords: null
