{{ config(unique_key='id', on_schema_change='sync_all_columns') }}
select id, {% if var('is_later', false) %}quantity::varchar as quantity, channel{% else %}quantity, product_id{% endif %}
from {{ ref('stg_orders') }}
{% if is_incremental() %}where id > 2{% endif %}
