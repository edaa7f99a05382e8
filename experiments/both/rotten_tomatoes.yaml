data:
  class_path: RottenTomatoes
vars:
  folder: ${oc.env:LLP_LIGHTNING_DATA,data}/rotten_tomatoes
