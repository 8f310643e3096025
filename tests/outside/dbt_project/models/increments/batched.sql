{{ config(incremental_strategy='microbatch', event_time='ordered_at', batch_size='year', begin='2025-01-01', lookback=1) }}
select id, quantity, ordered_at from {{ source('shop', 'orders') }}
