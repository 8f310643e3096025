models:
  - name: stg_orders
    columns:
      - name: customer_id
        data_tests:
          - relationships: {arguments: {to: "ref('customers')", field: id}, config: {severity: warn}}
      - name: quantity
        data_tests:
          - at_most: {name: warns_of_some, arguments: {value: 1}, config: {warn_if: "> 1", error_if: "> 100"}}
          - at_most: {name: allows_some, arguments: {value: 1}, config: {warn_if: "> 50", error_if: "> 100"}}
          - at_most: {name: sums_them, arguments: {value: 1}, config: {fail_calc: sum(quantity), severity: warn}}
          - at_most: {name: on_the_web, arguments: {value: 9}, config: {where: "channel = 'web'"}}
  - name: sales
    description: "{{ doc('sales') }}"
    config: {tags: [daily]}
    columns:
      - {name: id, description: The order's number., data_tests: [unique, not_null]}
      - {name: channel, data_tests: [{accepted_values: {arguments: {values: [shop, web]}}}]}
  - name: customers
    config: {contract: {enforced: true}}
    columns:
      - {name: id, data_type: integer, constraints: [{type: primary_key}]}
      - {name: name, data_type: text, constraints: [{type: not_null}, {type: check, expression: name != ''}]}
  - name: promised
    config: {contract: {enforced: true}, on_schema_change: fail}
    constraints: [{type: unique, columns: [id]}]
    columns:
      - {name: id, data_type: integer, constraints: [{type: not_null}]}
      - {name: updated_at, data_type: timestamp}
unit_tests:
  - name: adds_tax
    model: sales
    overrides: {vars: {tax_rate: 0.5}}
    given: [{input: ref('priced'), format: sql, rows: "select 1 as id, 1 as customer_id, 'web' as channel, 10.0 as amount"}]
    expect: {rows: [{id: 1, gross: 15}]}
  - name: takes_only_newer_rows
    model: appended
    overrides: {macros: {is_incremental: true}}
    given:
      - {input: ref('stg_orders'), rows: [{id: 1, updated_at: 2020-01-01}, {id: 2, updated_at: 2020-01-03}]}
      - {input: this, rows: [{id: 1, updated_at: 2020-01-02}]}
    expect: {rows: [{id: 2}]}
