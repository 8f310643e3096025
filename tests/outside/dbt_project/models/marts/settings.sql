{{ config(alias='about') }}
select '{{ env_var("BAKERY_REGION", "north") }}' as region, '{{ target.type }}' as kind, '{{ target.schema }}' as home,
  {{ adapter.get_columns_in_relation(ref('products')) | length }} as width, 1 as twice, 2 as twice
