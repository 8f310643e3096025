#include <duckdb/function/table/arrow.hpp>
#include <duckdb/parser/parser.hpp>
#include <format>

#include "base/text.h"
#include "engine/duck/chunks.h"
#include "engine/duck/state.h"
#include "engine/session.h"

// Users' Parquet files and Arrow streams as Rows.
namespace lochan::engine {
namespace {

class ArrowRows final : public Chunks {
 public:
  ArrowRows(SessionState& session, ArrowArrayStream& stream) : session_(session) {
    stream_.arrow_array_stream = stream;
    stream.release = nullptr;
    stream_.GetSchema(schema_);
    session.context().RunFunctionInTransaction(
        [&] { dd::ArrowTableFunction::PopulateArrowTableSchema(session.context(), table_, schema_.arrow_schema); });
    types = table_.GetTypes();
    // DuckDB would rename a repeated column, where we want to refuse it.
    for (const ArrowSchema* child : children(schema_.arrow_schema)) {
      names.emplace_back(child->name != nullptr ? child->name : "");
    }
  }

  dd::unique_ptr<dd::DataChunk> next() override {
    session_.check_interrupt();
    while (!batch_ || std::cmp_greater_equal(batch_->chunk_offset, batch_->chunk->arrow_array.length)) {
      const auto batch = stream_.GetNextChunk();
      if (batch->arrow_array.release == nullptr) return nullptr;
      check_precision(schema_.arrow_schema, batch->arrow_array);
      batch_ = dd::make_uniq<dd::ArrowScanLocalState>(dd::make_uniq<dd::ArrowArrayWrapper>(std::move(*batch)),
                                                      session_.context());
    }
    auto chunk = dd::make_uniq<dd::DataChunk>();
    chunk->Initialize(dd::Allocator::DefaultAllocator(), types);
    chunk->SetCardinality(
        std::min<idx_t>(STANDARD_VECTOR_SIZE, batch_->chunk->arrow_array.length - batch_->chunk_offset));
    dd::ArrowTableFunction::ArrowToDuckDB(*batch_, table_.GetColumns(), *chunk);
    batch_->chunk_offset += chunk->size();
    return chunk;
  }

 private:
  template <typename Node>
  static std::span<Node* const> children(const Node& node) {
    return {node.children, static_cast<std::size_t>(node.n_children)};
  }

  // DuckDB has no zoned nanosecond type, and would drop the last three digits unasked.
  static void check_precision(const ArrowSchema& schema, const ArrowArray& array) {
    for (int64_t i = 0; i < schema.n_children; ++i) check_precision(*children(schema)[i], *children(array)[i]);
    const std::string_view format = schema.format;
    if (!format.starts_with("tsn:") || format == "tsn:") return;
    const auto* valid = static_cast<const uint8_t*>(array.buffers[0]);
    const auto* nanoseconds = static_cast<const int64_t*>(array.buffers[1]);
    for (int64_t i = array.offset; i < array.offset + array.length; ++i) {
      if (nanoseconds[i] % 1000 != 0 && (valid == nullptr || ((valid[i / 8] >> (i % 8)) & 1) != 0)) {
        throw Error(ErrorKind::schema_mismatch,
                    std::format("Column {} has times finer than a microsecond, which a table cannot hold.",
                                excerpt(schema.name)),
                    "Round them to microseconds, or store them as whole numbers.");
      }
    }
  }

  SessionState& session_;
  dd::ArrowArrayStreamWrapper stream_;
  dd::ArrowSchemaWrapper schema_;
  dd::ArrowTableSchema table_;
  dd::unique_ptr<dd::ArrowScanLocalState> batch_;
};

std::unique_ptr<Chunks> start_upload_query(SessionState& session, const std::string& sql) {
  dd::Parser parser;
  parser.ParseQuery(sql);
  session.reads_upload = true;
  return start_query(session, std::move(parser.statements.front()));
}

// The columns that DuckDB's Parquet reader does not give exactly.
void check_parquet_columns(SessionState& session, const std::string& path, std::vector<std::string>& notices) {
  const auto columns = start_upload_query(
      session, std::format("SELECT name, coalesce(precision, 0) > 38 FROM parquet_schema({}) WHERE precision > 38 OR "
                           "type = 'INT96' OR logical_type LIKE 'TimestampType(isAdjustedToUTC=1%NanoSeconds()%'",
                           sql_literal(path)));
  while (const auto chunk = columns->next()) {
    for (idx_t row = 0; row < chunk->size(); ++row) {
      const std::string name = excerpt(chunk->GetValue(0, row).ToString());
      if (chunk->GetValue(1, row).GetValue<bool>()) {
        throw Error(ErrorKind::schema_mismatch, std::format("Column {} is a decimal of more than 38 digits.", name),
                    "Store it as text or with fewer digits.");
      }
      notices.push_back(std::format("Column {} counts nanoseconds; the table keeps microseconds.", name));
    }
  }
}

}  // namespace

std::unique_ptr<Rows> Session::read_parquet(const std::string& uri, std::vector<std::string>& notices) {
  return state_->guard([&] {
    const std::string path = state_->engine.files.allow_reading(uri, true);
    check_parquet_columns(*state_, path, notices);
    return start_upload_query(*state_,
                              std::format("FROM parquet_scan({}, hive_partitioning = false)", sql_literal(path)));
  });
}

std::unique_ptr<Rows> Session::read_arrow(ArrowArrayStream& stream) {
  return state_->guard([&] { return std::make_unique<ArrowRows>(*state_, stream); });
}

}  // namespace lochan::engine
