# The ODBC driver for tests/outside. It wants an older libpq than the server's.
name: lochan-odbc
channels:
  - conda-forge
dependencies:
  - psqlodbc=17
