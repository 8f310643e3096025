select id, customer_id, channel, {{ with_tax('amount') }} as gross from {{ ref('priced') }}
where channel in ('{{ var("channels") | join("', '") }}')
