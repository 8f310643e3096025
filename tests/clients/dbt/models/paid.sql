select id, customer, amount::numeric(9, 2) as amount, placed from {{ ref('orders') }} where is_paid
