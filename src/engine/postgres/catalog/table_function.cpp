// pg_catalog_table('pg_class'), which a translated statement has in the place of that table.
#include <duckdb/parser/parsed_data/create_table_function_info.hpp>

#include "engine/postgres/binding/registration.h"
#include "engine/postgres/catalog/tables.h"

namespace lochan::engine::pg {
namespace {

struct CatalogScan final : dd::TableFunctionData {
  const CatalogTable* table = nullptr;
  CatalogRows rows;
};

struct CatalogCursor final : dd::GlobalTableFunctionState {
  dd::vector<dd::column_t> columns;
  std::size_t done = 0;
};

dd::unique_ptr<dd::FunctionData> bind_catalog_table(dd::ClientContext& context, dd::TableFunctionBindInput& input,
                                                    dd::vector<dd::LogicalType>& types,
                                                    dd::vector<dd::Identifier>& names) {
  auto scan = dd::make_uniq<CatalogScan>();
  scan->table = find_catalog_table(input.inputs.at(0).ToString());
  if (scan->table == nullptr || !Client::of(context).catalog)
    throw dd::BinderException("PostgreSQL's catalogs can be read only through the PostgreSQL port");
  if (scan->table->fill) scan->table->fill(session_of(context), Client::of(context), scan->rows);
  for (const CatalogColumn& column : scan->table->columns) {
    names.emplace_back(column.name);
    types.push_back(engine_type(column.type));
  }
  return scan;
}

void scan_catalog_table(dd::ClientContext& /*context*/, dd::TableFunctionInput& input, dd::DataChunk& output) {
  const auto& scan = input.bind_data->Cast<CatalogScan>();
  auto& cursor = input.global_state->Cast<CatalogCursor>();
  const idx_t count = std::min<idx_t>(scan.rows.size() - cursor.done, STANDARD_VECTOR_SIZE);
  for (auto&& [place, values] : std::views::zip(cursor.columns, output.data)) {
    if (place >= scan.table->columns.size()) continue;
    const CatalogColumn& column = scan.table->columns[place];
    for (idx_t row = 0; row < count; ++row) {
      const std::vector<CatalogField>& fields = scan.rows[cursor.done + row];
      const auto given = std::ranges::find(fields, column.name, &CatalogField::column);
      const std::optional<std::string>& text = given != fields.end() ? given->value : column.usual_value;
      values.SetValue(row, text ? dd::Value(*text).DefaultCastAs(values.GetType().id()).WithType(values.GetType())
                                : dd::Value(values.GetType()));
    }
  }
  cursor.done += count;
  output.SetChildCardinality(count);
}

}  // namespace

void register_catalog_tables(dd::ClientContext& context) {
  dd::TableFunction function("pg_catalog_table", {dd::LogicalType::VARCHAR}, scan_catalog_table, bind_catalog_table);
  function.projection_pushdown = true;
  function.init_global = [](dd::ClientContext&,
                            dd::TableFunctionInitInput& input) -> dd::unique_ptr<dd::GlobalTableFunctionState> {
    auto cursor = dd::make_uniq<CatalogCursor>();
    cursor->columns = input.column_ids;
    return cursor;
  };
  function.cardinality = [](dd::ClientContext&, const dd::FunctionData* data) {
    // Some drivers count on getting columns in their order, which a join keeps only for its larger side.
    const auto& scan = data->Cast<CatalogScan>();
    return dd::make_uniq<dd::NodeStatistics>(scan.rows.size() +
                                             (scan.table == find_catalog_table("pg_attribute") ? 1'000'000'000 : 0));
  };
  dd::CreateTableFunctionInfo info(std::move(function));
  dd::Catalog::GetSystemCatalog(context).CreateFunction(dd::CatalogTransaction::GetSystemTransaction(*context.db),
                                                        info);
}

}  // namespace lochan::engine::pg
