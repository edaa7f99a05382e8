# All nine selectors on a frozen encoder.
extends: lops_paper.yaml
axes:
  data: {values: [ag_news, 20news_coarse, 20news_fine]}
  corpus: {values: [test_split]}
  encoder: {values: [frozen]}
compare_with: {encoder: bert, corpus: full}
