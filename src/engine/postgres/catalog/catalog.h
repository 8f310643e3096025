// The tables and views that a reader may see, as PostgreSQL's catalogs number and name them.
#pragma once

#include "engine/postgres/binding/types.h"
#include "engine/postgres/client.h"

namespace lochan::engine::pg {

inline constexpr std::int64_t catalog_schema_id = 11, information_schema_id = 13'000, own_role_id = 10;

class Catalog {
 public:
  struct Column {
    std::string name, description;
    Type type;
    int modifier = -1;
    bool is_required = false;
  };
  struct Table {
    std::int64_t id = 0, schema_id = 0;
    std::string schema, name, description, view_sql;
    std::vector<Column> columns;
    bool is_visible = false;  // Its bare name finds it.
  };
  struct Procedure {
    std::int64_t id = 0;
    std::string name;
  };

  Catalog(dd::ClientContext& context, const Texts& namespaces, std::span<const Relation> relations);
  static const Catalog& of(const Client& client);

  [[nodiscard]] const Table* find(std::int64_t id) const;
  // For regclass, regtype, regproc and regnamespace. A number stands for itself.
  [[nodiscard]] std::optional<std::int64_t> find_id(Oid kind, std::string_view name) const;
  [[nodiscard]] std::int64_t id_named(Oid kind, std::string_view name) const;
  [[nodiscard]] std::string name_of(Oid kind, std::int64_t id) const;

  // Those that read and write the types. Drivers tell types apart by them.
  static const std::vector<Procedure>& procedures();
  static const Procedure& procedure_of(Type type, std::string_view action);

  std::map<std::int64_t, std::string> schemas;
  std::vector<Table> tables;

 private:
  std::map<std::int64_t, std::size_t> places_;
};

std::string format_type(std::int64_t id, std::optional<int> modifier);

}  // namespace lochan::engine::pg
