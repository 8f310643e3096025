#include "engine/scan/lake_catalog.h"

#include <duckdb/catalog/catalog_entry/schema_catalog_entry.hpp>
#include <duckdb/catalog/catalog_entry/view_catalog_entry.hpp>
#include <duckdb/main/attached_database.hpp>
#include <duckdb/parser/expression/list.hpp>
#include <duckdb/parser/parsed_data/create_schema_info.hpp>
#include <duckdb/parser/parsed_data/create_view_info.hpp>
#include <duckdb/parser/tableref/basetableref.hpp>
#include <duckdb/storage/database_size.hpp>
#include <duckdb/transaction/transaction.hpp>
#include <duckdb/transaction/transaction_manager.hpp>

#include <duckdb/planner/tableref/bound_at_clause.hpp>
#include "base/text.h"
#include "engine/duck/state.h"
#include "engine/exact_types.h"
#include "engine/policy/guarded_scan.h"
#include "engine/scan/table_scan.h"
#include "engine/scan/table_shape.h"
#include "engine/scan/time_travel.h"
#include "engine/sql/parse_tree.h"
#include "engine/sql/variation.h"
#include "engine/write/write_statement.h"

namespace lochan::engine {
namespace {

using Entry = dd::optional_ptr<dd::CatalogEntry>;

constexpr char stored_mark = '\0';  // After a table's name, it passes that view by. No statement may hold it.

std::unique_ptr<dd::CatalogEntry> make_any_table(dd::SchemaCatalogEntry& schema, Relation table) {
  return table.policy.rules.empty() ? make_table(schema, std::move(table))
                                    : make_guarded_table(schema, std::move(table));
}

// Tables change through commits at the server, never through DuckDB.
[[noreturn]] void read_only() { throw dd::PermissionException("SQL cannot change the catalog"); }

}  // namespace

// NOLINTBEGIN(readability-named-parameter): DuckDB's interface demands many methods that only refuse.
class LakeSchema final : public dd::SchemaCatalogEntry {
 public:
  using SchemaCatalogEntry::SchemaCatalogEntry;
  using Entries = std::map<std::string, std::unique_ptr<dd::CatalogEntry>>;
  using Visit = std::function<void(dd::CatalogEntry&)>;

  Entry LookupEntry(dd::CatalogTransaction transaction, const dd::EntryLookupInfo& lookup) override {
    if (!is_relation(lookup.GetCatalogType())) return nullptr;
    std::string key = to_lower(lookup.GetEntryName());
    const bool wants_stored = key.ends_with(stored_mark);
    if (wants_stored) key.pop_back();
    const auto found = readable.find(key);
    if (found == readable.end()) return nullptr;
    if (variations.contains(found->first))
      session_of(transaction.GetContext()).note_variation(variations.at(found->first));
    if (!lookup.GetAtClause()) return !wants_stored && exact.contains(key) ? exact.at(key).get() : found->second.get();
    session_of(transaction.GetContext()).note_variation("AT (…)");
    return travel(transaction.GetContext(), relations.at(found->first), *lookup.GetAtClause());
  }

  void Scan(dd::CatalogType kind, const Visit& visit) override {
    if (!is_relation(kind)) return;
    for (const auto& [key, entry] : listed) visit(*entry);
  }
  void Scan(dd::ClientContext&, dd::CatalogType kind, const Visit& visit) override { Scan(kind, visit); }

  Entry CreateIndex(dd::CatalogTransaction, dd::CreateIndexInfo&, dd::TableCatalogEntry&) override { read_only(); }
  Entry CreateFunction(dd::CatalogTransaction, dd::CreateFunctionInfo&) override { read_only(); }
  Entry CreateTable(dd::CatalogTransaction, dd::BoundCreateTableInfo&) override { read_only(); }
  Entry CreateView(dd::CatalogTransaction, dd::CreateViewInfo&) override { read_only(); }
  Entry CreateSequence(dd::CatalogTransaction, dd::CreateSequenceInfo&) override { read_only(); }
  Entry CreateType(dd::CatalogTransaction, dd::CreateTypeInfo&) override { read_only(); }
  void DropEntry(dd::ClientContext&, dd::DropInfo&) override { read_only(); }
  void Alter(dd::CatalogTransaction, dd::AlterInfo&) override { read_only(); }

  Entries readable;
  Entries listed;
  Entries exact;                                  // Views that stand before readable tables, and cast their columns.
  std::map<std::string, Relation> relations;      // Of the readable entries.
  std::map<std::string, std::string> variations;  // Of the readable entries that may vary by themselves.
  // A query's plan may outlive the entry's place in `readable`.
  std::vector<std::unique_ptr<dd::CatalogEntry>> replaced;

 private:
  // Under a name of its own, so that a copied plan finds the same snapshot.
  Entry travel(dd::ClientContext& context, const Relation& table, const dd::BoundAtClause& at) {
    try {
      Relation past = relation_at(context, table, spelled(at.Unit()), at.GetValue());
      auto& entry = readable[to_lower(past.name.name)];
      if (!entry) entry = make_any_table(*this, relations[to_lower(past.name.name)] = past);
      return entry.get();
    } catch (const Error& error) {
      session_of(context).parked_failure = error;
      throw;
    }
  }

  static bool is_relation(dd::CatalogType kind) {
    return kind == dd::CatalogType::TABLE_ENTRY || kind == dd::CatalogType::VIEW_ENTRY;
  }
};

namespace {

class LakeCatalog final : public dd::Catalog {
 public:
  LakeCatalog(dd::AttachedDatabase& database, EngineState& engine) : Catalog(database), engine_(engine) {
    engine.catalog = this;
  }

  dd::optional_ptr<dd::SchemaCatalogEntry> LookupSchema(dd::CatalogTransaction, const dd::EntryLookupInfo& lookup,
                                                        dd::OnEntryNotFound if_absent) override {
    auto* schema = engine_.session != nullptr ? engine_.session->namespaces->find(lookup.GetEntryName()) : nullptr;
    if (schema == nullptr && if_absent == dd::OnEntryNotFound::THROW_EXCEPTION) {
      throw dd::CatalogException("The namespace %s does not exist", lookup.GetEntryName());
    }
    return schema;
  }

  void ScanSchemas(dd::ClientContext&, std::function<void(dd::SchemaCatalogEntry&)> visit) override {
    if (engine_.session != nullptr) engine_.session->namespaces->scan(visit);
  }

  void Initialize(bool) override {}
  [[nodiscard]] bool SupportsTimeTravel() const override { return true; }
  std::string GetCatalogType() override { return std::string(catalog_name); }
  std::string GetDBPath() override { return {}; }
  bool InMemory() override { return true; }
  dd::DatabaseSize GetDatabaseSize(dd::ClientContext&) override { return {}; }

  using Planner = dd::PhysicalPlanGenerator;
  using Operator = dd::PhysicalOperator;
  Entry CreateSchema(dd::CatalogTransaction, dd::CreateSchemaInfo&) override { read_only(); }
  void DropSchema(dd::ClientContext&, dd::DropInfo&) override { read_only(); }
  Operator& PlanCreateTableAs(dd::ClientContext&, Planner&, dd::LogicalCreateTable&, Operator&) override {
    read_only();
  }
  Operator& PlanInsert(dd::ClientContext&, Planner&, dd::LogicalInsert&, dd::optional_ptr<Operator>) override {
    read_only();
  }
  Operator& PlanDelete(dd::ClientContext&, Planner&, dd::LogicalDelete&, Operator&) override { read_only(); }
  Operator& PlanUpdate(dd::ClientContext&, Planner&, dd::LogicalUpdate&, Operator&) override { read_only(); }

 private:
  EngineState& engine_;
};

// A session reads fixed snapshots, so its transactions have nothing to do.
class IdleTransactions final : public dd::TransactionManager {
 public:
  using TransactionManager::TransactionManager;

  dd::Transaction& StartTransaction(dd::ClientContext& context) override {
    auto transaction = std::make_unique<dd::Transaction>(*this, context);
    const std::scoped_lock lock(mutex_);
    return *open_.emplace(transaction.get(), std::move(transaction)).first->second;
  }
  dd::ErrorData CommitTransaction(dd::ClientContext&, dd::Transaction& transaction) override {
    RollbackTransaction(transaction);
    return {};
  }
  void RollbackTransaction(dd::Transaction& transaction) override {
    const std::scoped_lock lock(mutex_);
    open_.erase(&transaction);
  }
  void Checkpoint(dd::ClientContext&, bool) override {}

 private:
  std::mutex mutex_;
  std::map<dd::Transaction*, std::unique_ptr<dd::Transaction>> open_;
};

struct LakeInfo final : dd::StorageExtensionInfo {
  explicit LakeInfo(EngineState& engine_state) : engine(engine_state) {}
  EngineState& engine;
};

std::unique_ptr<dd::CatalogEntry> make_view(dd::ClientContext& context, LakeSchema& schema, const Relation& view,
                                            bool is_listed) {
  dd::CreateViewInfo info(schema, dd::Identifier(view.name.name));
  StatementFacts facts;
  info.query = parse_query(view.view_sql, &facts);
  if (!is_listed) schema.variations[to_lower(view.name.name)] = variation_in(facts);
  info.sql = view.view_sql;
  if (!view.docs.description.empty()) info.comment = view.docs.description;
  // A listing cannot bind the view, because the tables beneath it were not resolved.
  if (is_listed) {
    for (const Column& column : view.view_columns) {
      info.names.emplace_back(column.name);
      info.types.push_back(dd::TransformStringToLogicalType(column.type, context));
      const auto description = view.docs.columns.find(to_lower(column.name));
      if (description != view.docs.columns.end()) info.column_comments_map[info.names.back()] = description->second;
    }
  }
  return std::make_unique<dd::ViewCatalogEntry>(schema.catalog, schema, info);
}

// Any engine may have written the note, so only a type is taken from it. A masked value need not fit that type.
Parsed as_exact_type(Parsed column, const iceberg::Field& field, bool may_be_masked) {
  constexpr std::string_view collated = "VARCHAR COLLATE ";
  const std::string type = exact_type_of(field);
  if (type.starts_with(collated))
    return dd::make_uniq<dd::CollateExpression>(type.substr(collated.size()), std::move(column));
  Parsed cast = parse_expression(std::format("{}(0 AS {})", may_be_masked ? "TRY_CAST" : "CAST", type));
  if (cast->GetExpressionClass() != dd::ExpressionClass::CAST)
    throw Error(ErrorKind::corrupt, std::format("The doc of the column {} names no type.", excerpt(field.name)));
  cast->Cast<dd::CastExpression>().ChildMutable() = std::move(column);
  return cast;
}

// Null if the table's types are exact as they are.
std::unique_ptr<dd::CatalogEntry> make_exact_view(LakeSchema& schema, const Relation& table) {
  const auto has_note = [](const iceberg::Field& field) { return !exact_type_of(field).empty(); };
  if (!table.has_exact_types || std::ranges::none_of(table.fields, has_note)) return nullptr;
  auto select = dd::make_uniq<dd::SelectNode>();
  for (const iceberg::Field& field : table.fields) {
    Parsed column = dd::make_uniq<dd::ColumnRefExpression>(dd::Identifier(field.name));
    if (has_note(field)) column = as_exact_type(std::move(column), field, !table.policy.rules.empty());
    column->SetAlias(dd::Identifier(field.name));
    select->select_list.push_back(std::move(column));
  }
  auto stored = dd::make_uniq<dd::BaseTableRef>();
  stored->SetQualifiedName({}, schema.name, dd::Identifier(table.name.name + stored_mark));
  select->from_table = std::move(stored);
  dd::CreateViewInfo info(schema, dd::Identifier(table.name.name));
  info.query = statement_of(std::move(select));
  return std::make_unique<dd::ViewCatalogEntry>(schema.catalog, schema, info);
}

}  // namespace

dd::shared_ptr<dd::StorageExtension> lake_storage(EngineState& engine) {
  using Info = dd::optional_ptr<dd::StorageExtensionInfo>;
  auto extension = dd::make_shared_ptr<dd::StorageExtension>();
  extension->storage_info = dd::make_shared_ptr<LakeInfo>(engine);
  extension->attach = [](Info info, dd::ClientContext&, dd::AttachedDatabase& database, const std::string&,
                         dd::AttachInfo&, dd::AttachOptions&) -> dd::unique_ptr<dd::Catalog> {
    return dd::make_uniq<LakeCatalog>(database, static_cast<LakeInfo&>(*info).engine);
  };
  extension->create_transaction_manager = [](Info, dd::AttachedDatabase& database,
                                             dd::Catalog&) -> dd::unique_ptr<dd::TransactionManager> {
    return dd::make_uniq<IdleTransactions>(database);
  };
  return extension;
}
// NOLINTEND(readability-named-parameter)

EngineState& engine_of(dd::ClientContext& context) {
  const auto extension = dd::StorageExtension::Find(dd::DBConfig::GetConfig(context), std::string(catalog_name));
  return static_cast<LakeInfo&>(*extension->storage_info).engine;
}

SessionState& session_of(dd::ClientContext& context) { return *engine_of(context).session; }

Namespaces::Namespaces(dd::ClientContext& context) : context_(context), catalog_(*engine_of(context).catalog) {
  // DuckDB looks functions and types up in its default schema first.
  ensure(DEFAULT_SCHEMA);
  lists_default_ = false;
}

Namespaces::~Namespaces() = default;

LakeSchema& Namespaces::ensure(const std::string& path) {
  lists_default_ = lists_default_ || to_lower(path) == DEFAULT_SCHEMA;
  auto& schema = schemas_[to_lower(path)];
  if (!schema) {
    dd::CreateSchemaInfo info;
    info.SetQualifiedName(dd::QualifiedName({}, dd::Identifier(path), {}));
    schema = std::make_unique<LakeSchema>(catalog_, info);
  }
  return *schema;
}

void Namespaces::add(Relation relation, bool is_listed) {
  LakeSchema& schema = ensure(relation.name.namespace_path);
  auto& entry = (is_listed ? schema.listed : schema.readable)[to_lower(relation.name.name)];
  if (entry) schema.replaced.push_back(std::move(entry));
  if (!is_listed) {
    if (auto earlier = schema.exact.extract(to_lower(relation.name.name)))
      schema.replaced.push_back(std::move(earlier.mapped()));
    if (auto view = make_exact_view(schema, relation)) schema.exact[to_lower(relation.name.name)] = std::move(view);
    schema.relations[to_lower(relation.name.name)] = relation;
    schema.variations[to_lower(relation.name.name)] =
        relation.files && !relation.is_draft ? "the external table " + relation.name.dotted() : "";
  }
  entry = relation.view_sql.empty() ? make_any_table(schema, std::move(relation))
                                    : make_view(context_, schema, relation, is_listed);
}

void Namespaces::add_shape(const Relation& relation) {
  LakeSchema& schema = ensure(relation.name.namespace_path);
  schema.relations[to_lower(relation.name.name)] = {
      .name = relation.name, .fields = relation.fields, .metadata = relation.metadata};
  schema.readable[to_lower(relation.name.name)] = make_shape(context_, schema, relation);
  if (auto view = make_exact_view(schema, relation)) schema.exact[to_lower(relation.name.name)] = std::move(view);
}

dd::TableCatalogEntry& Namespaces::add_unnamed(Relation table) {
  LakeSchema& schema = ensure(table.name.namespace_path);
  table.name.name += '\0' + std::to_string(schema.readable.size());
  auto& entry = schema.readable[to_lower(table.name.name)];
  entry = make_any_table(schema, std::move(table));
  return entry->Cast<dd::TableCatalogEntry>();
}

dd::TableCatalogEntry& Namespaces::table(const TableName& name) const {
  return schemas_.at(to_lower(name.namespace_path))->readable.at(to_lower(name.name))->Cast<dd::TableCatalogEntry>();
}

const Relation& Namespaces::relation_of(const dd::CatalogEntry& entry) const {
  return schemas_.at(lowered(entry.ParentSchema().name))->relations.at(lowered(entry.name));
}

std::vector<const Relation*> Namespaces::relations() const {
  std::vector<const Relation*> all;
  for (const auto& [path, schema] : schemas_) {
    for (const auto& [name, relation] : schema->relations) all.push_back(&relation);
  }
  return all;
}

dd::SchemaCatalogEntry* Namespaces::find(const std::string& path) {
  const auto found = schemas_.find(to_lower(path));
  return found == schemas_.end() ? nullptr : found->second.get();
}

void Namespaces::scan(const std::function<void(dd::SchemaCatalogEntry&)>& visit) {
  for (const auto& [key, schema] : schemas_) {
    if (key != DEFAULT_SCHEMA || lists_default_) visit(*schema);
  }
}

}  // namespace lochan::engine
