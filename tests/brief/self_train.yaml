self_train: {rounds: 2}
trainer: {precision: 32-true}
