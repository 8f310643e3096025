{{ config(incremental_strategy='delete+insert', unique_key=['customer_id', 'channel']) }}
select customer_id, channel, id, updated_at from {{ ref('stg_orders') }}
{% if is_incremental() %}where updated_at > (select max(updated_at) from {{ this }}){% endif %}
