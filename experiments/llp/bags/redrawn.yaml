# The paper's protocol: bags are shuffled anew each epoch from true labels.
data:
  init_args:
    protocol: redrawn
