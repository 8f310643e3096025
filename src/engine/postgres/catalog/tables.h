// The tables of pg_catalog and information_schema.
#pragma once

#include "engine/postgres/catalog/catalog.h"

namespace lochan::engine::pg {

struct CatalogColumn {
  std::string name;
  Type type;
  std::optional<std::string> usual_value;  // In its text form, for the rows that give none.
};

struct CatalogField {
  CatalogField(std::string_view of, std::optional<std::string> text) : column(of), value(std::move(text)) {}
  CatalogField(std::string_view of, std::int64_t number) : column(of), value(std::to_string(number)) {}

  std::string_view column;
  std::optional<std::string> value;
};
using CatalogRows = std::vector<std::vector<CatalogField>>;

struct CatalogTable {
  std::vector<CatalogColumn> columns;
  // Unset for what tools look for and a lake does not have.
  std::function<void(const SessionState&, const Client&, CatalogRows&)> fill;
};

// Takes "pg_class" or "information_schema.tables". Null for any other.
const CatalogTable* find_catalog_table(const std::string& name);

}  // namespace lochan::engine::pg
