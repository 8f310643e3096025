select channel, total // 7 as weeks, level > 'low'::enum('low', 'high') as is_high from {{ ref('exact') }}
