# Does TV* + SSC beat DLLP, with our head and with the paper's? With three epochs a run, a CPU does it in an hour.
extends: llp_paper.yaml
axes:
  data: {values: [financial_phrasebank]}
  encoder: {values: [distilbert]}
  method: {values: [dllp, tv_ssc]}
  head:
    config: ../llp/{}_head.yaml
    values: [centred, published]
settings:
  trainer.max_epochs: 3
