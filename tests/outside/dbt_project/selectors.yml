selectors:
  - name: sales
    definition: {method: fqn, value: sales, parents: true}
