# 480 reviews of each split, which a laptop encodes in minutes.
extends: imdb.yaml
data:
  init_args:
    max_texts: 480
