# The default recipe on Rotten Tomatoes, in fixed bags of 32.
extends: llp/data/rotten_tomatoes.yaml
recipe: select
