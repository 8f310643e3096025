#pragma once

#include <duckdb/storage/storage_extension.hpp>
#include <memory>

#include "engine/duck/duckdb.h"
#include "engine/session.h"

namespace lochan::engine {

class LakeSchema;

// The catalog entries of one session.
class Namespaces {
 public:
  explicit Namespaces(dd::ClientContext& context);
  ~Namespaces();

  LakeSchema& ensure(const std::string& path);
  // A listed relation shows its name and columns, and cannot be read.
  void add(Relation relation, bool is_listed);
  void add_shape(const Relation& relation);  // See make_shape.
  // A table for plans that we build ourselves. No SQL can name it.
  dd::TableCatalogEntry& add_unnamed(Relation table);
  [[nodiscard]] dd::TableCatalogEntry& table(const TableName& name) const;  // Which must not be a view.
  [[nodiscard]] const Relation& relation_of(const dd::CatalogEntry& entry) const;
  [[nodiscard]] std::vector<const Relation*> relations() const;  // Those that can be read, in the order of their keys.

  dd::SchemaCatalogEntry* find(const std::string& path);
  void scan(const std::function<void(dd::SchemaCatalogEntry&)>& visit);

 private:
  dd::ClientContext& context_;
  dd::Catalog& catalog_;
  std::map<std::string, std::unique_ptr<LakeSchema>> schemas_;
  bool lists_default_ = false;  // It is there for DuckDB, whether the lake has such a namespace or not.
};

// Makes an instance's main database a read-only view of its session's Namespaces.
dd::shared_ptr<dd::StorageExtension> lake_storage(EngineState& engine);

}  // namespace lochan::engine
