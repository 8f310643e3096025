{{ config(
  pre_hook="create temp table doubles as select id, quantity * 2 as twice from {{ ref('stg_orders') }}",
  post_hook=[
    "delete from {{ this }} where id = 1; delete from doubles where id = 2; update doubles set twice = 0 where id = 3",
    "merge into doubles using (select 4 as id) as s on s.id = doubles.id when matched then update set twice = -4",
    "alter table {{ this }} add column twice bigint",
    "update {{ this }} as t set twice = d.twice from doubles as d where d.id = t.id",
    "insert into {{ this }} values (-1, 0, 0); analyze {{ this }}; drop table doubles",
  ]) }}
select id, quantity from {{ ref('stg_orders') }}
