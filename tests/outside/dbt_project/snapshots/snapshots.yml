snapshots:
  - name: orders_by_time
    relation: source('shop', 'orders')
    config: {unique_key: id, strategy: timestamp, updated_at: updated_at}
  - name: customers_by_check
    relation: source('shop', 'customers')
    config:
      unique_key: id
      strategy: check
      check_cols: all
      hard_deletes: new_record
      snapshot_meta_column_names: {dbt_valid_from: seen_from, dbt_valid_to: seen_to, dbt_scd_id: version, dbt_updated_at: seen_at}
