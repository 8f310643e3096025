lochan_library(catalog USES base storage protocol iceberg metastore access)
