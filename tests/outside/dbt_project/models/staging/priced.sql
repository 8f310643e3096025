{{ config(materialized='ephemeral') }}
select o.*, o.quantity * p.price as amount from {{ ref('stg_orders') }} as o join {{ ref('products') }} as p on p.id = o.product_id
