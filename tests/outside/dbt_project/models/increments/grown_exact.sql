{{ config(unique_key='channel', on_schema_change='append_new_columns') }}
select channel, total, {% if var('is_later', false) %}total * 2 as twice,{% endif %}
  {% if is_incremental() %}(select max(total // 7) from {{ this }}){% else %}0::hugeint{% endif %} as earlier
from {{ ref('exact') }}
