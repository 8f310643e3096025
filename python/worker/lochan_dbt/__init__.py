"""Has dbt-core parse and render a project for a worker, which runs all its SQL."""

import threading

import dbt.mp_context

# dbt takes only locks from it. Those for processes would be shared by all forks, and be left behind in /dev/shm.
dbt.mp_context._MP_CONTEXT = threading
