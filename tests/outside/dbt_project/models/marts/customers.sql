select name, id from {{ source('shop', 'customers') }}
