# LOPS against no filter, with DistilBERT. A CPU needs fewer rounds and shorter texts.
extends: lops_tiny.yaml
axes:
  encoder: {values: [distilbert]}
