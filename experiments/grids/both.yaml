# Keywords, proportions, and both together, with the defaults.
axes:
  data:
    config: ../both/{}.yaml
    values: [rotten_tomatoes, ag_news, 20news_coarse]
  supervision:
    config: ../both/{}.yaml
    values: [keywords, bags_32, both_32, bags_512, both_512]
columns: supervision
