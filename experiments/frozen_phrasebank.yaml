# TV* + SSC on Financial PhraseBank's cached vectors, in fixed bags: seconds a run.
extends:
  - llp/data/financial_phrasebank.yaml
  - llp/encoders/frozen.yaml
  - llp/methods/tv_ssc.yaml
