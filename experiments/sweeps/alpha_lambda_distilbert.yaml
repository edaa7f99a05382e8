# The curves of α and λ for a fine-tuned DistilBERT. With one epoch a run, a CPU does it in half an hour.
project: llp-lightning
command:
  - ${env}
  - llp-lightning
  - fit
  - --config=experiments/llp/data/financial_phrasebank.yaml
  - --config=experiments/llp/encoders/distilbert.yaml
  - --config=experiments/llp/methods/tv_ssc.yaml
  - --config=experiments/llp/bags/redrawn.yaml
  - --trainer.max_epochs=1
  - --save_model=false
  - --trainer.enable_checkpointing=false
  - ${args}
method: grid
metric:
  name: val_bag_brier
  goal: minimize
parameters:
  model.loss.alpha:
    values: [0.5, 1, 4]
  model.lambda_:
    values: [0, 0.01, 0.1, 1]
