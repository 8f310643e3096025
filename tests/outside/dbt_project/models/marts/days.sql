-- depends_on: {{ ref("stg_orders") }}
{% set span = run_query('select min(ordered_at)::date, max(ordered_at)::date from ' ~ ref('stg_orders'))[0] if execute %}
select unnest(range(date '{{ span[0] if span }}', date '{{ span[1] if span }}' + 1, interval 1 day))::date as day,
  {{ run_started_at.year - modules.datetime.date.today().year }} as years_ago
