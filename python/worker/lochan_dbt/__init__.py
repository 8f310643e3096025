"""Has dbt-core parse and render a project for a worker, which runs all its SQL."""
