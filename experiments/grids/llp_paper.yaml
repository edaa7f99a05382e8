# Tables 1 and 2 of the LLP paper. It needs a GPU.
axes:
  data:
    config: ../llp/data/{}.yaml
    values: [hyperpartisan, imdb, rotten_tomatoes, medical_question_pairs, financial_phrasebank]
  encoder:
    config: ../llp/encoders/{}.yaml
    values: [longformer, roberta, bert, distilbert]
  bags:
    config: ../llp/bags/{}.yaml
    values: [redrawn]
  method:
    config: ../llp/methods/{}.yaml
    values: [dllp, llpselfclr, tv_ssc, oracle]
settings:
  trainer.enable_checkpointing: false
columns: method
published: ../llp/published.csv
