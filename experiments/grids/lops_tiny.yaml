# LOPS against no filter, with a fine-tuned encoder that is small enough for a laptop.
extends: lops_paper.yaml
axes:
  selector: {values: [Standard, LOPS]}
  data: {values: [ag_news, 20news_coarse]}
  corpus: {values: [test_split]}
  encoder: {values: [bert_tiny]}
compare_with: {encoder: bert, corpus: full}
