# Builds the program of tests/clients that uses pgx.
name: lochan-go
channels:
  - conda-forge
dependencies:
  - go-nocgo=1.26
