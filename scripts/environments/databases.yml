# The databases that tests/outside and the benchmarks copy from.
name: lochan-databases
channels:
  - conda-forge
dependencies:
  - postgresql=18
  - mysql-server=9
  - mysql-client=9
