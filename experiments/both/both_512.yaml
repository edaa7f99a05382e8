extends: [keywords.yaml, bags_512.yaml]
