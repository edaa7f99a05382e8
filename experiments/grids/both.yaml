# Proportions and keywords together, with the defaults, in bags of 512.
axes:
  data:
    config: ../both/{}.yaml
    values: [ag_news, rotten_tomatoes]
  supervision:
    config: ../both/{}.yaml
    values: [proportions, proportions_and_keywords]
settings:
  recipe: select
  data.bag_size: 512
columns: supervision
