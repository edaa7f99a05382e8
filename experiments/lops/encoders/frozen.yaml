# The defaults of `lightning fit --keywords`.
recipe: self_train
