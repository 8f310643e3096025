def model(dbt, session):
    dbt.config(materialized="incremental", unique_key="id")
    orders = dbt.ref("stg_orders").select("id, quantity, updated_at")
    if dbt.is_incremental:
        [(newest,)] = session.sql(f"select max(updated_at) from {dbt.this}").fetchall()
        orders = orders.filter(f"updated_at > '{newest}'")
    return orders
