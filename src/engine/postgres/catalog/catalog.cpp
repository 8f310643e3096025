#include "engine/postgres/catalog/catalog.h"

#include <set>

#include "base/hash.h"
#include "dialect/errors.h"
#include "dialect/syntax/parser.h"
#include "dialect/translation.h"
#include "dialect/values/characters.h"
#include "engine/duck/types.h"

namespace lochan::engine::pg {
namespace {

constexpr auto system_tables = std::to_array<std::pair<std::int64_t, std::string_view>>({{1247, "pg_type"},
                                                                                         {1249, "pg_attribute"},
                                                                                         {1255, "pg_proc"},
                                                                                         {1259, "pg_class"},
                                                                                         {1260, "pg_authid"},
                                                                                         {1262, "pg_database"},
                                                                                         {1213, "pg_tablespace"},
                                                                                         {2606, "pg_constraint"},
                                                                                         {2610, "pg_index"},
                                                                                         {2615, "pg_namespace"},
                                                                                         {2618, "pg_rewrite"},
                                                                                         {2620, "pg_trigger"},
                                                                                         {3079, "pg_extension"}});

// A hash of the name, so that it is the same in each of a tool's queries.
template <typename Taken>
std::int64_t free_id(const std::string& name, const Taken& taken) {
  constexpr std::int64_t first = 16'384;
  auto id = first + static_cast<std::int64_t>(std::hash<std::string>()(to_lower(name)) % (INT32_MAX / 2));
  while (taken.contains(id)) ++id;
  return id;
}

std::optional<Type> type_spelled(std::string_view text) {
  const auto statements = protocol::split_statements(text);
  return statements.size() == 1 ? Type::named(dialect::Parser(statements.front()).whole_type().value) : std::nullopt;
}

std::string procedure_name(Type type, std::string_view action) {
  static const auto with_underscore =
      split("date time timestamp timestamptz interval numeric uuid json jsonb record void trigger", ' ');
  const std::string name(type.is_array ? "array" : type.entry().name);
  return std::format("{}{}{}", name, type.is_array || std::ranges::contains(with_underscore, name) ? "_" : "", action);
}

}  // namespace

Catalog::Catalog(dd::ClientContext& context, const Texts& namespaces, std::span<const Relation> relations)
    : schemas{{catalog_schema_id, "pg_catalog"}, {information_schema_id, "information_schema"}, {2200, "public"}} {
  std::map<std::string, std::int64_t> schema_ids{{"public", 2200}};
  const auto id_of_schema = [&](const std::string& path) {
    const auto [entry, is_new] = schema_ids.try_emplace(to_lower(path), free_id(path, schemas));
    if (is_new) schemas[entry->second] = path;
    return entry->second;
  };
  for (const std::string& path : namespaces) id_of_schema(path);
  std::map<std::string, dd::LogicalType> view_types;
  for (const Relation& relation : relations) {
    Table table{free_id(relation.name.dotted(), places_),
                id_of_schema(relation.name.namespace_path),
                relation.name.namespace_path,
                relation.name.name,
                relation.docs.description,
                relation.view_sql};
    const auto add = [&](const std::string& name, const dd::LogicalType& type, bool is_required) {
      const auto described = relation.docs.columns.find(to_lower(name));
      table.columns.push_back({name, described != relation.docs.columns.end() ? described->second : "", wire_type(type),
                               type_modifier(type), is_required});
    };
    for (const iceberg::Field& field : relation.fields) add(field.name, duckdb_type(field.type), field.required);
    for (const auto& column : relation.view_columns) {
      if (!view_types.contains(column.type))
        view_types[column.type] = dd::TransformStringToLogicalType(column.type, context);
      add(column.name, view_types[column.type], false);
    }
    places_[table.id] = tables.size();
    tables.push_back(std::move(table));
  }
  std::set<std::string> found;
  Texts path = Client::of(context).given.search_path;
  path.emplace(path.begin(), model::temporary_schema);
  for (const std::string& schema : path) {
    for (Table& table : tables)
      table.is_visible =
          table.is_visible || (to_lower(table.schema) == to_lower(schema) && found.insert(to_lower(table.name)).second);
  }
}

const Catalog& Catalog::of(const Client& client) {
  if (!client.catalog) dialect::fail("PostgreSQL's catalogs can be read only through the PostgreSQL port.");
  return *client.catalog;
}

const Catalog::Table* Catalog::find(std::int64_t id) const {
  return places_.contains(id) ? &tables[places_.at(id)] : nullptr;
}

std::optional<std::int64_t> Catalog::find_id(Oid kind, std::string_view name) const {
  if (const auto number = name == "-" ? 0 : parse_integer(name)) return number;
  if (kind == Oid::regtype) return type_spelled(name).transform([](Type type) { return std::int64_t{type.oid()}; });
  const std::vector<std::string> parts = dialect::parse_dotted_name(name);
  const std::string last = to_lower(parts.back());
  const std::string schema = parts.size() > 1 ? to_lower(parts[parts.size() - 2]) : "";
  if (kind == Oid::regnamespace) {
    for (const auto& [id, path] : schemas) {
      if (to_lower(path) == last) return id;
    }
  } else if (kind == Oid::regproc) {
    if (const auto found = std::ranges::find(procedures(), last, &Procedure::name); found != procedures().end())
      return found->id;
  } else {
    for (const auto& [id, own] : system_tables) {
      if (own == last && (schema.empty() || schema == "pg_catalog")) return id;
    }
    for (const Table& table : tables) {
      if (to_lower(table.name) == last && (schema.empty() ? table.is_visible : to_lower(table.schema) == schema))
        return table.id;
    }
  }
  return std::nullopt;
}

std::int64_t Catalog::id_named(Oid kind, std::string_view name) const {
  if (const auto id = find_id(kind, name)) return *id;
  dialect::fail(std::format("{} {} does not exist", kind == Oid::regclass ? "relation" : "object", excerpt(name)));
}

std::string Catalog::name_of(Oid kind, std::int64_t id) const {
  using dialect::quoted_name;
  if (kind == Oid::regtype && Type::of_oid(id)) return format_type(id, {});
  if (kind == Oid::regnamespace && schemas.contains(id)) return quoted_name(schemas.at(id));
  if (const auto found = std::ranges::find(procedures(), id, &Procedure::id);
      kind == Oid::regproc && found != procedures().end())
    return found->name;
  if (const Table* table = find(id); kind == Oid::regclass && table != nullptr)
    return (table->is_visible ? "" : quoted_name(table->schema) + '.') + quoted_name(table->name);
  for (const auto& [own_id, name] : system_tables) {
    if (kind == Oid::regclass && own_id == id) return std::string(name);
  }
  return id == 0 ? "-" : std::to_string(id);
}

const std::vector<Catalog::Procedure>& Catalog::procedures() {
  static const auto all = [] {
    constexpr std::int64_t first_id = 9000;
    std::vector<Procedure> made;
    for (const char* action : {"in", "out", "recv", "send"}) {
      made.push_back({first_id + std::ssize(made), procedure_name(Type(Oid::text).array(), action)});
      for (const dialect::TypeEntry& type : dialect::known_types())
        made.push_back({first_id + std::ssize(made), procedure_name(type.oid, action)});
    }
    return made;
  }();
  return all;
}

const Catalog::Procedure& Catalog::procedure_of(Type type, std::string_view action) {
  return *std::ranges::find(procedures(), procedure_name(type, action), &Procedure::name);
}

std::string format_type(std::int64_t id, std::optional<int> modifier) {
  const auto type = Type::of_oid(id);
  if (!type) return id == 0 ? "-" : id == std::to_underlying(Oid::unknown) ? "unknown" : "???";
  const int packed = modifier.value_or(-1) - 4;
  const std::string name = packed < 0                   ? type->element().sql_name()
                           : type->base == Oid::numeric ? std::format("numeric({},{})", packed >> 16, packed & 0xFFFF)
                                                        : std::format("{}({})", type->element().sql_name(), packed);
  return type->is_array ? name + "[]" : name;
}

}  // namespace lochan::engine::pg
