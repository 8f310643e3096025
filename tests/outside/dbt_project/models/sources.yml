sources:
  - name: shop
    schema: raw
    tables:
      - name: orders
        config:
          loaded_at_field: updated_at
          freshness: {warn_after: {count: 1, period: day}}
          event_time: ordered_at
        columns: [{name: id, data_tests: [unique]}]
      - name: customers
  - name: files
    config: {meta: {external_location: "files/{name}.csv"}}
    tables: [{name: stores}]
