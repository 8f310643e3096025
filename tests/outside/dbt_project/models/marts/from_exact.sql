select sum(total // 7) as weeks, max(digest // 1000)::text as part, max(level)::text as highest, count(distinct letter) as letters,
  min(json_object('inner', document)::text) as nested
from {{ ref('exact') }}
