# The table of the LOPS paper. It needs a GPU, the seed words, and your own files for NYT and Books.
axes:
  selector:
    flag: self_train.selector
    values: [Standard, LOPS, MCDropout, Entropy, O2UNet, Random, Probability, Stability, OptimalFilter]
  data:
    config: ../lops/data/{}.yaml
    values: [nyt_coarse, 20news_coarse, ag_news, books, nyt_fine, 20news_fine]
  corpus:
    config: ../lops/corpus/{}.yaml
    values: [full]
  encoder:
    config: ../lops/encoders/{}.yaml
    values: [bert]
# With one label a text, accuracy is micro-F1.
metric: test_accuracy
columns: data
published: ../lops/published.csv
