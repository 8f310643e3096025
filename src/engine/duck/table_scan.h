#pragma once

#include <memory>

#include "engine/duck/duckdb.h"
#include "engine/session.h"

// A table's scan hands its files and field ids to DuckDB's Parquet reader.
namespace lochan::engine {

// Derives the scan from DuckDB's own and adds it to the system catalog, where copied plans look for it.
dd::TableFunction register_table_scan(dd::ClientContext& context);

std::unique_ptr<dd::CatalogEntry> make_table(dd::SchemaCatalogEntry& schema, Relation relation);

}  // namespace lochan::engine
