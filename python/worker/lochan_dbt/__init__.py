"""Has dbt-core parse and render a project for a worker. All SQL goes to that worker, which runs it as the task's own."""
