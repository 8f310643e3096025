{% set columns = adapter.get_columns_in_relation(ref('by_channel')) | map(attribute='name') | list %}
select channel from {{ ref('stg_orders') }} where not list_contains({{ columns }}, channel)
