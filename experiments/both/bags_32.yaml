recipe: select
data:
  init_args:
    bag_size: 32
