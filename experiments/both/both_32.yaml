extends: [keywords.yaml, bags_32.yaml]
