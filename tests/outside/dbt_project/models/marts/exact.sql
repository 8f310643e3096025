select channel, sum(quantity) as total, hash(channel) as digest, json_object('channel', channel) as document,
  (['low', 'high'])[min(id) % 2 + 1]::enum('low', 'high') as level, (['a', 'A'])[min(id) % 2 + 1] collate nocase as letter
from {{ ref('stg_orders') }} group by channel
