# Checks the file that `lochan bundle init` writes. It needs no Docker engine for that.
name: lochan-compose
channels:
  - conda-forge
dependencies:
  - docker-compose=5.5
