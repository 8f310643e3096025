{{ config(materialized='incremental', unique_key='id') }}
select id, amount, {{ var('build') }} as build from {{ ref('paid') }}
{% if is_incremental() %} where id >= (select max(id) from {{ this }}) {% endif %}
