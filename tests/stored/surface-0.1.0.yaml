# What release 0.1.0 made public. A * marks an argument that it took by keyword only.
python:
  llp_lightning.fit:
    arguments: texts proportions keywords *encoder *finetune *loss *text_column *pair_column *group_column *classes
      *max_length *seed *report_texts
  llp_lightning.TextClassifier:
    members: load save predict predict_proba classes record
  llp_lightning.InputError: {}
  llp_lightning.losses.BagLoss:
    members: forward needs_labels needs_embeddings is_likelihood
  llp_lightning.losses.CountLoss: {}
  llp_lightning.losses.DLLPLoss: {}
  llp_lightning.losses.TVLoss:
    arguments: alpha
  llp_lightning.losses.SSCLoss:
    arguments: max_texts
  llp_lightning.losses.LLPSelfCLRLoss:
    arguments: lambda_ beta
  llp_lightning.losses.OracleLoss: {}
  llp_lightning.losses.PredictedBags:
    arguments: logits bag counts embeddings labels
    members: sizes probabilities predicted_counts predicted_shares log_predicted_shares target_counts target_shares
      sum mean
  llp_lightning.losses.CountRanges:
    arguments: lower upper sampling
  llp_lightning.losses.generalization_bound:
    arguments: sample_loss texts vc_dimension alpha delta
  llp_lightning.losses.testing.check_loss:
    arguments: loss reference
  llp_lightning.modules.LLPModule:
    arguments: '*loss *lambda_ *lr *weight_decay *warmup_fraction *schedule *activation_checkpointing *classes *dropout
      *encoder *finetune *freeze_word_embeddings *max_length *pooling *prefix *token_budget'
    members: forward embed predict_bags bag_losses probe_step to_classifier classes loss
  llp_lightning.modules.BertModule: {}
  llp_lightning.modules.RobertaModule: {}
  llp_lightning.modules.DistilBertModule: {}
  llp_lightning.modules.LongformerModule: {}
  llp_lightning.data.BagDataModule:
    arguments: batch_size validation_fraction seed
    members: load_corpus load_test corpus classes
  llp_lightning.data.TextsDataModule:
    arguments: texts text_column pair_column test_texts label_column
  llp_lightning.data.KeywordsDataModule:
    arguments: texts keywords
  llp_lightning.data.ProportionsDataModule:
    arguments: texts proportions group_column classes keywords
  llp_lightning.data.SimulatedDataModule:
    arguments: source subset bag_size protocol group_column text_column pair_column label_column train_split test_split
      max_texts keywords
    members: load_splits class_of
  llp_lightning.data.RottenTomatoes: {}
  llp_lightning.data.IMDB: {}
  llp_lightning.data.FinancialPhraseBank: {}
  llp_lightning.data.Hyperpartisan: {}
  llp_lightning.data.MedicalQuestionPairs: {}
  llp_lightning.data.AGNews: {}
  llp_lightning.data.NewsgroupsCoarse: {}
  llp_lightning.data.NewsgroupsFine: {}
  llp_lightning.data.Corpus:
    arguments: classes texts train validation
    members: with_keywords
  llp_lightning.data.LabelledTexts:
    arguments: texts labels
  llp_lightning.data.BagBatch:
    members: texts rows bag counts weights labels
  llp_lightning.data.TextBatch:
    members: texts rows labels
  llp_lightning.supervision.Bags:
    members: from_counts from_labels rows sizes lower upper
  llp_lightning.supervision.Selector:
    members: select has_seen_enough needs_probe needs_labels
  llp_lightning.supervision.LOPS:
    arguments: tau exact
  llp_lightning.supervision.Random:
    arguments: tau exact
  llp_lightning.supervision.Standard: {}
  llp_lightning.supervision.OptimalFilter: {}
  llp_lightning.supervision.RankingSelector:
    arguments: tau exact
    members: scores
  llp_lightning.supervision.Probability: {}
  llp_lightning.supervision.Entropy: {}
  llp_lightning.supervision.MCDropout:
    arguments: passes
  llp_lightning.supervision.Stability: {}
  llp_lightning.supervision.O2UNet:
    arguments: cycles
  llp_lightning.supervision.ProbeRecord:
    members: rows labels correct losses entropies first_correct learning_order
  llp_lightning.supervision.match_keywords:
    arguments: texts keywords
  llp_lightning.supervision.Matches:
    members: labels keywords_in
  llp_lightning.callbacks.LOPSCallback:
    arguments: selector dataloader
    members: record learning_order kept
flags:
  fit: --texts --proportions --keywords --text-column --pair-column --group-column --classes --config --out --encoder
    --finetune --wandb --ckpt_path --overwrite --recipe --no-report-texts
  label: --out --overwrite --text-column --pair-column --group-column
  check: --texts --proportions --keywords --text-column --pair-column --group-column --classes --json
  audit: --out --overwrite --text-column --pair-column --size --seed --json
  validate: --texts --proportions --keywords --text-column --pair-column --group-column --classes --config --out
    --encoder --finetune --wandb --ckpt_path
  test: --texts --proportions --keywords --text-column --pair-column --group-column --classes --config --out --encoder
    --finetune --wandb --ckpt_path
  predict: --texts --proportions --keywords --text-column --pair-column --group-column --classes --config --out
    --encoder --finetune --wandb --ckpt_path --overwrite
  grid: --out --only --shard --no-run
  sweep: --out --count --seed
keys: model data trainer seed_everything ckpt_path select.strengths select.folds select.class_names self_train.selector
  self_train.rounds self_train.probe_epochs self_train.threshold self_train.neighbours recipe out save_model report_texts
  wandb tf32
