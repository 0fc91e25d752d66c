classes:
  - cluster.lab.infra.config
parameters:
  linux:
    system:
      name: cfg01
