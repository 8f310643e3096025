select id, customer_id, product_id, quantity, channel, ordered_at, updated_at from {{ source('shop', 'orders') }}
