#include "engine/data_files.h"

#include <format>

#include "base/ids.h"
#include "engine/duck/column_summary.h"
#include "engine/duck/conform.h"
#include "engine/duck/parquet_file.h"

namespace lochan::engine {
namespace {

constexpr std::int64_t file_bytes_target = 256LL << 20;
// A file's footer is held in memory while it is written, however well its rows compress.
constexpr std::int64_t file_rows_max = 100'000'000;

dd::Value field_ids(const std::vector<iceberg::Field>& fields, std::optional<int> own_id = {}) {
  dd::child_list_t<dd::Value> ids;
  if (own_id) ids.emplace_back("__duckdb_field_id", dd::Value::INTEGER(*own_id));
  for (const iceberg::Field& field : fields) {
    ids.emplace_back(field.name,
                     field.type.is_nested() ? field_ids(field.type.children, field.id) : dd::Value::INTEGER(field.id));
  }
  return dd::Value::STRUCT(std::move(ids));
}

class DataFileWriter {
 public:
  DataFileWriter(SessionState& session, const iceberg::Schema& schema, const ParquetFile::Layout& layout,
                 const std::string& table_location)
      : uri_(std::format("{}/data/{}.parquet", table_location, new_id())),
        file_(session, uri_, layout, storage::Durability::durable) {
    for (idx_t column = 0; column < schema.fields.size(); ++column) {
      if (!schema.fields[column].type.is_nested())
        summaries_.emplace_back(column, ColumnSummary(schema.fields[column]));
    }
  }

  void add(dd::DataChunk& chunk) {
    for (auto& [column, summary] : summaries_) summary.add(chunk.data[column], chunk.size());
    rows_ += static_cast<std::int64_t>(chunk.size());
    file_.add(chunk);
  }

  [[nodiscard]] bool is_full() const { return file_.bytes_written() >= file_bytes_target || rows_ >= file_rows_max; }

  iceberg::DataFile finish() {
    file_.finish();
    iceberg::DataFile written;
    written.path = uri_;
    written.record_count = rows_;
    written.size_bytes = file_.bytes_written();
    for (const auto& [column, summary] : summaries_) written.columns.push_back(summary.stats());
    std::ranges::sort(written.columns, {}, &iceberg::ColumnStats::field_id);
    return written;
  }

 private:
  std::string uri_;
  ParquetFile file_;
  std::vector<std::pair<idx_t, ColumnSummary>> summaries_;
  std::int64_t rows_ = 0;
};

}  // namespace

std::vector<iceberg::DataFile> write_data_files(Session& session, Rows& rows, const iceberg::Schema& schema,
                                                const std::string& table_location) {
  SessionState& state = session.state();
  std::vector<iceberg::DataFile> written;
  try {
    Chunks& chunks = Chunks::of(rows);
    Conformer conformer(state.context(), chunks, schema);
    ParquetFile::Layout layout{.types = conformer.types(), .field_ids = field_ids(schema.fields)};
    for (const iceberg::Field& field : schema.fields) layout.names.push_back(field.name);

    std::unique_ptr<DataFileWriter> writer;
    while (const auto chunk = chunks.next()) {
      if (!writer) writer = std::make_unique<DataFileWriter>(state, schema, layout, table_location);
      writer->add(conformer.conform(*chunk));
      if (writer->is_full()) written.push_back(std::exchange(writer, nullptr)->finish());
    }
    if (writer) written.push_back(writer->finish());
    return written;
  } catch (...) {
    for (const iceberg::DataFile& file : written) state.engine.store.discard(file.path);
    throw state.current_failure();
  }
}

}  // namespace lochan::engine
