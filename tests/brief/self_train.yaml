self_train: {rounds: 2}
