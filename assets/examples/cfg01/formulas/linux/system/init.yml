applications:
  - linux
parameters:
  linux:
    system:
      enabled: true
