select 1 where 1 + 1 != 2
