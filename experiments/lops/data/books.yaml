extends: ../own_files.yaml
vars:
  name: books
