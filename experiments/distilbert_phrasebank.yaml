# A cell of the LLP paper: DistilBERT on Financial PhraseBank, with TV* + SSC.
extends:
  - llp/data/financial_phrasebank.yaml
  - llp/encoders/distilbert.yaml
  - llp/methods/tv_ssc.yaml
  - llp/bags/redrawn.yaml
