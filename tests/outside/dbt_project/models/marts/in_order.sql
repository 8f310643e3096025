{{ config(materialized='sorted_table') }}
select channel, count(*) as orders from {{ ref('stg_orders') }} group by all
