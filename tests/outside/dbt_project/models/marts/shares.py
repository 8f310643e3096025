def model(dbt, session):
    sales = dbt.ref("sales").df()
    totals = sales.groupby("channel", as_index=False)["gross"].sum()
    return totals.assign(share=totals["gross"] / totals["gross"].sum())
