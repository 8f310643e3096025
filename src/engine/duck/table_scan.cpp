#include "engine/duck/table_scan.h"

#include <duckdb/catalog/catalog_entry/schema_catalog_entry.hpp>
#include <duckdb/catalog/catalog_entry/table_catalog_entry.hpp>
#include <duckdb/catalog/catalog_entry/table_function_catalog_entry.hpp>
#include <duckdb/common/multi_file/multi_file_reader.hpp>
#include <duckdb/common/multi_file/multi_file_states.hpp>
#include <duckdb/common/serializer/deserializer.hpp>
#include <duckdb/common/serializer/serializer.hpp>
#include <duckdb/function/partition_stats.hpp>
#include <duckdb/parser/constraints/not_null_constraint.hpp>
#include <duckdb/parser/expression/constant_expression.hpp>
#include <duckdb/parser/parsed_data/create_table_function_info.hpp>
#include <duckdb/parser/parsed_data/create_table_info.hpp>
#include <duckdb/parser/tableref/table_function_ref.hpp>
#include <duckdb/storage/table_storage_info.hpp>

#include "engine/duck/file_pruning.h"
#include "engine/duck/state.h"
#include "engine/duck/types.h"

namespace lochan::engine {
namespace {

using Reader = dd::MultiFileReader;

class LakeTable final : public dd::TableCatalogEntry {
 public:
  LakeTable(dd::SchemaCatalogEntry& owner, dd::CreateTableInfo& info, Relation relation)
      : TableCatalogEntry(owner.catalog, owner, info), relation_(std::move(relation)) {}

  dd::TableFunction GetScanFunction(dd::ClientContext& context, dd::unique_ptr<dd::FunctionData>& bound) override;

  dd::unique_ptr<dd::BaseStatistics> GetStatistics(dd::ClientContext& /*context*/, dd::column_t column) override {
    if (!files_ || column >= fields().size()) return nullptr;
    const std::scoped_lock lock(ranges_mutex_);
    const auto [range, is_new] = ranges_.try_emplace(column);
    if (is_new) range->second = column_range(*files_, fields()[column]);
    return range->second ? range->second->ToUnique() : nullptr;
  }

  dd::TableStorageInfo GetStorageInfo(dd::ClientContext& /*context*/) override { return {}; }

  // These let DuckDB fetch the wide columns of a top-N query for the winning rows alone. A file's place in the list
  // would not do, since two scans may prune differently.
  [[nodiscard]] dd::virtual_column_map_t GetVirtualColumns() const override {
    return {{Reader::COLUMN_IDENTIFIER_FILENAME, {"__lochan_file", dd::LogicalType::VARCHAR}},
            {Reader::COLUMN_IDENTIFIER_FILE_ROW_NUMBER, {"__lochan_position", dd::LogicalType::BIGINT}},
            {dd::COLUMN_IDENTIFIER_EMPTY, {"", dd::LogicalType::BOOLEAN}}};
  }
  [[nodiscard]] dd::vector<dd::column_t> GetRowIdColumns() const override {
    return {Reader::COLUMN_IDENTIFIER_FILENAME, Reader::COLUMN_IDENTIFIER_FILE_ROW_NUMBER};
  }

  [[nodiscard]] const std::vector<iceberg::Field>& fields() const { return relation_.fields; }
  [[nodiscard]] const std::shared_ptr<const DataFiles>& files() const { return files_; }

 private:
  void list_files(SessionState& session) {
    try {
      EngineState& engine = session.engine;
      files_ = std::make_shared<DataFiles>(
          relation_.snapshot ? iceberg::live_files(engine.store, engine.manifests, *relation_.snapshot) : DataFiles());
    } catch (const Error& error) {
      session.parked_failure = error;
      throw;
    }
  }

  Relation relation_;
  std::shared_ptr<const DataFiles> files_;
  std::mutex ranges_mutex_;
  std::map<dd::column_t, dd::unique_ptr<dd::BaseStatistics>> ranges_;
};

class LakeFileList final : public dd::MultiFileList {
 public:
  LakeFileList(LakeTable& table, LakeFiles& lake, std::shared_ptr<const DataFiles> files)
      : table_(table), lake_(lake), files_(std::move(files)) {}

  // Called as the scan starts, with the query's own filters and those that its joins have found.
  dd::unique_ptr<dd::MultiFileList> DynamicFilterPushdown(dd::ClientContext& /*context*/,
                                                          const dd::MultiFileOptions& /*options*/,
                                                          const dd::vector<std::string>& /*names*/,
                                                          const dd::vector<dd::LogicalType>& /*types*/,
                                                          const dd::vector<dd::column_t>& columns,
                                                          dd::TableFilterSet& filters) const override {
    auto kept = std::make_shared<DataFiles>();
    std::ranges::copy_if(*files_, std::back_inserter(*kept), [&](const auto& file) {
      return std::ranges::all_of(filters.filters, [&](const auto& filter) {
        const dd::column_t column = columns[filter.first];
        return column >= table_.fields().size() || may_match(*file, table_.fields()[column], *filter.second);
      });
    });
    if (kept->size() == files_->size()) return nullptr;
    return dd::make_uniq<LakeFileList>(table_, lake_, std::move(kept));
  }

  [[nodiscard]] dd::vector<dd::OpenFileInfo> GetAllFiles() const override {
    dd::vector<dd::OpenFileInfo> all;
    for (idx_t i = 0; i < files_->size(); ++i) all.push_back(GetFile(i));
    return all;
  }

  // DuckDB gives a single file only as many threads as it saw row groups while binding, and we bind without opening it.
  [[nodiscard]] dd::FileExpandResult GetExpandResult() const override {
    if (files_->empty()) return dd::FileExpandResult::NO_FILES;
    const bool is_small = files_->size() == 1 && row_count() <= DEFAULT_ROW_GROUP_SIZE;
    return is_small ? dd::FileExpandResult::SINGLE_FILE : dd::FileExpandResult::MULTIPLE_FILES;
  }

  [[nodiscard]] idx_t GetTotalFileCount() const override { return files_->size(); }

  dd::unique_ptr<dd::NodeStatistics> GetCardinality(dd::ClientContext& /*context*/) const override {
    return dd::make_uniq<dd::NodeStatistics>(row_count(), row_count());
  }

  [[nodiscard]] dd::unique_ptr<dd::MultiFileList> Copy() const override {
    return dd::make_uniq<LakeFileList>(table_, lake_, files_);
  }

  [[nodiscard]] LakeTable& table() const { return table_; }

  [[nodiscard]] idx_t row_count() const {
    idx_t count = 0;
    for (const auto& file : *files_) count += file->record_count;
    return count;
  }

 protected:
  [[nodiscard]] dd::OpenFileInfo GetFile(idx_t index) const override {
    if (index >= files_->size()) return {};
    return lake_.allow_reading((*files_)[index]->path);
  }

 private:
  LakeTable& table_;
  LakeFiles& lake_;
  std::shared_ptr<const DataFiles> files_;
};

// A field that a file lacks reads as NULL.
dd::MultiFileColumnDefinition column_definition(const iceberg::Field& field) {
  dd::MultiFileColumnDefinition column(field.name, duckdb_type(field.type));
  column.identifier = dd::Value::INTEGER(field.id);
  column.default_expression = dd::make_uniq<dd::ConstantExpression>(dd::Value(column.type));
  for (const iceberg::Field& child : field.type.children) column.children.push_back(column_definition(child));
  // DuckDB's column mapper knows a list's element by this name.
  if (field.type.kind == iceberg::TypeKind::list) column.children.front().name = "list";
  return column;
}

struct ScanInfo final : dd::TableFunctionInfo {
  explicit ScanInfo(LakeTable& scanned) : table(scanned) {}
  LakeTable& table;
};

class LakeReader final : public Reader {
 public:
  explicit LakeReader(LakeTable& table) : table_(table) {}

  dd::shared_ptr<dd::MultiFileList> CreateFileList(dd::ClientContext& context, const dd::vector<std::string>& /*paths*/,
                                                   const dd::FileGlobInput& /*glob*/) override {
    return dd::make_shared_ptr<LakeFileList>(table_, engine_of(context).files, table_.files());
  }

  bool Bind(dd::MultiFileOptions& options, dd::MultiFileList& /*files*/, dd::vector<dd::LogicalType>& types,
            dd::vector<std::string>& names, dd::MultiFileReaderBindData& bound) override {
    options.auto_detect_hive_partitioning = false;
    bound.mapping = dd::MultiFileColumnMappingMode::BY_FIELD_ID;
    for (const iceberg::Field& field : table_.fields()) {
      bound.schema.push_back(column_definition(field));
      names.push_back(field.name);
      types.push_back(bound.schema.back().type);
    }
    return true;
  }

  [[nodiscard]] dd::unique_ptr<Reader> Copy() const override { return dd::make_uniq<LakeReader>(table_); }

 private:
  LakeTable& table_;
};

const LakeFileList& files_of(dd::optional_ptr<const dd::FunctionData> bound) {
  return bound->Cast<dd::MultiFileBindData>().file_list->Cast<LakeFileList>();
}

dd::TableFunction LakeTable::GetScanFunction(dd::ClientContext& context, dd::unique_ptr<dd::FunctionData>& bound) {
  SessionState& session = session_of(context);
  if (!files_) list_files(session);
  dd::TableFunction scan = session.engine.table_scan;
  scan.function_info = dd::make_shared_ptr<ScanInfo>(*this);

  dd::vector<dd::Value> arguments{dd::Value(name)};
  dd::named_parameter_map_t options;
  dd::vector<dd::LogicalType> types;
  dd::vector<std::string> names;
  const dd::TableFunctionRef source;
  dd::TableFunctionBindInput input(arguments, options, types, names, nullptr, nullptr, scan, source);
  bound = scan.bind(context, input, types, names);
  bound->Cast<dd::MultiFileBindData>().virtual_columns = GetVirtualColumns();
  return scan;
}

// The optimiser copies and compares plans through their serialised form.
void serialize(dd::Serializer& serializer, dd::optional_ptr<dd::FunctionData> bound,
               const dd::TableFunction& /*scan*/) {
  const LakeTable& table = files_of(bound.get()).table();
  serializer.WriteProperty(100, "namespace", table.schema.name);
  serializer.WriteProperty(101, "table", table.name);
}

dd::unique_ptr<dd::FunctionData> deserialize(dd::Deserializer& deserializer, dd::TableFunction& scan) {
  auto& context = deserializer.Get<dd::ClientContext&>();
  const auto path = deserializer.ReadProperty<std::string>(100, "namespace");
  const auto name = deserializer.ReadProperty<std::string>(101, "table");
  dd::unique_ptr<dd::FunctionData> bound;
  scan = dd::Catalog::GetEntry<dd::TableCatalogEntry>(context, INVALID_CATALOG, path, name)
             .GetScanFunction(context, bound);
  return bound;
}

void describe_plans(dd::TableFunction& scan) {
  using Lines = dd::InsertionOrderPreservingMap<std::string>;
  scan.to_string = [](dd::TableFunctionToStringInput& input) {
    const LakeTable& table = files_of(input.bind_data).table();
    Lines lines;
    lines["Table"] = table.schema.name + '.' + table.name;
    return lines;
  };
  scan.dynamic_to_string = [](dd::TableFunctionDynamicToStringInput& input) {
    Lines lines;
    lines["Total Files Read"] = std::to_string(input.global_state->Cast<dd::MultiFileGlobalState>().file_index.load());
    return lines;
  };
}

}  // namespace

dd::TableFunction register_table_scan(dd::ClientContext& context) {
  using Bound = dd::optional_ptr<dd::FunctionData>;
  auto& system = dd::Catalog::GetSystemCatalog(context);
  dd::TableFunction scan = system.GetEntry<dd::TableFunctionCatalogEntry>(context, DEFAULT_SCHEMA, "parquet_scan")
                               .functions.GetFunctionByOffset(0);
  scan.name = "lochan_scan";
  scan.serialize = serialize;
  scan.deserialize = deserialize;
  scan.get_multi_file_reader = [](const dd::TableFunction& bound_scan) -> dd::unique_ptr<Reader> {
    return dd::make_uniq<LakeReader>(bound_scan.function_info->Cast<ScanInfo>().table);
  };
  scan.get_bind_info = [](Bound bound) { return dd::BindInfo(files_of(bound.get()).table()); };
  scan.get_virtual_columns = [](dd::ClientContext&, Bound bound) {
    return files_of(bound.get()).table().GetVirtualColumns();
  };
  scan.get_row_id_columns = [](dd::ClientContext&, Bound bound) {
    return files_of(bound.get()).table().GetRowIdColumns();
  };
  scan.statistics = [](dd::ClientContext& client, const dd::FunctionData* bound, dd::column_t column) {
    return files_of(bound).table().GetStatistics(client, column);
  };
  // Answers count(*) from the manifests.
  scan.get_partition_stats = [](dd::ClientContext&, dd::GetPartitionStatsInput& input) {
    dd::vector<dd::PartitionStatistics> whole(1);
    whole.front().count = files_of(input.bind_data).row_count();
    whole.front().count_type = dd::CountType::COUNT_EXACT;
    return whole;
  };
  describe_plans(scan);

  dd::CreateTableFunctionInfo info(scan);
  system.CreateTableFunction(dd::CatalogTransaction::GetSystemTransaction(*context.db), info);
  return scan;
}

std::unique_ptr<dd::CatalogEntry> make_table(dd::SchemaCatalogEntry& schema, Relation relation) {
  dd::CreateTableInfo info(schema, relation.name.name);
  if (!relation.description.empty()) info.comment = relation.description;
  for (const iceberg::Field& field : relation.fields) {
    if (field.required) {
      const dd::LogicalIndex position(info.columns.LogicalColumnCount());
      info.constraints.push_back(dd::make_uniq<dd::NotNullConstraint>(position));
    }
    info.columns.AddColumn(dd::ColumnDefinition(field.name, duckdb_type(field.type)));
  }
  return std::make_unique<LakeTable>(schema, info, std::move(relation));
}

}  // namespace lochan::engine
