extends: ../own_files.yaml
vars:
  name: nyt_fine
