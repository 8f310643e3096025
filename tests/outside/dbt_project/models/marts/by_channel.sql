select customer_id
{% for channel in helpers.values_of(ref('stg_orders'), 'channel') %}
  , count(*) filter (channel = '{{ channel }}') as {{ channel }}
{% endfor %}
from {{ ref('stg_orders') }} group by all
