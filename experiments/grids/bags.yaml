# The default recipe on skewed, overlapping and noisy bags of 32.
axes:
  data: {flag: data, values: [FinancialPhraseBank, RottenTomatoes]}
  bags:
    config: ../bags/{}.yaml
    values: [random, skewed, overlapping, noise_5, noise_15]
columns: bags
