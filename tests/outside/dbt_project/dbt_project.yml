name: bakery
profile: bakery
vars:
  tax_rate: 0.07
  channels: [shop, web]
on-run-start: ["create schema if not exists spare"]
models:
  bakery:
    staging: {+materialized: view, +tags: [staging]}
    marts: {+materialized: table, +schema: marts}
    increments: {+materialized: incremental}
seeds:
  bakery:
    products: {+column_types: {code: varchar, price: "decimal(6,2)"}}
