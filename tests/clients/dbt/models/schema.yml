models:
  - name: totals
    columns:
      - name: customer
        data_tests: [unique, not_null]
  - name: ledger
    columns:
      - name: id
        data_tests:
          - relationships:
              arguments: { to: "ref('orders')", field: id }
