#include "engine/duck/parquet_file.h"

#include <duckdb/parallel/task_scheduler.hpp>
#include <duckdb/parser/parsed_data/copy_info.hpp>
#include "engine/duck/types.h"

namespace lochan::engine {
namespace {

constexpr idx_t row_group_bytes_max = 64U << 20U;
constexpr int encoders_limit = 8;

dd::Value field_ids(const std::vector<iceberg::Field>& fields, std::optional<int> own_id = {}) {
  dd::child_list_t<dd::Value> ids;
  if (own_id) ids.emplace_back("__duckdb_field_id", dd::Value::INTEGER(*own_id));
  for (const iceberg::Field& field : fields) {
    ids.emplace_back(field.name,
                     field.type.is_nested() ? field_ids(field.type.children, field.id) : dd::Value::INTEGER(field.id));
  }
  return dd::Value::STRUCT(std::move(ids));
}

}  // namespace

class ParquetFile::CountingWriter final : public storage::Writer {
 public:
  explicit CountingWriter(std::unique_ptr<storage::Writer> target) : target_(std::move(target)) {}

  void write(std::string_view bytes) override {
    target_->write(bytes);
    count_ += std::ssize(bytes);
  }
  void finish() override { target_->finish(); }
  [[nodiscard]] std::int64_t count() const { return count_; }

 private:
  std::unique_ptr<storage::Writer> target_;
  std::int64_t count_ = 0;
};

ParquetFile::ParquetFile(SessionState& session, const std::string& uri, const Layout& layout,
                         storage::Durability durability)
    : context_(session.context()),
      function_(session.engine.parquet_writer),
      types_(layout.types),
      encoders_max_(std::min(dd::TaskScheduler::GetScheduler(context_).NumberOfThreads(), encoders_limit)),
      writer_(std::make_shared<CountingWriter>(session.engine.store.create(uri, durability))) {
  dd::CopyInfo info;
  info.options["compression"] = {dd::Value("zstd")};
  // DuckDB probes its bloom filters wrongly for blobs and for a zero of the other sign, and then misses rows.
  info.options["write_bloom_filter"] = {dd::Value::BOOLEAN(false)};
  if (!layout.field_ids.IsNull()) info.options["field_ids"] = {layout.field_ids};
  dd::CopyFunctionBindInput input(info, function_.function_info);
  bound_ = function_.copy_to_bind(context_, input, layout.names, layout.types);
  file_ = function_.copy_to_initialize_global(context_, *bound_, session.engine.files.allow_writing(uri, writer_));
}

ParquetFile::~ParquetFile() = default;

ParquetFile::Layout ParquetFile::Layout::of(const std::vector<iceberg::Field>& fields) {
  Layout layout{.field_ids = engine::field_ids(fields)};
  for (const iceberg::Field& field : fields) {
    layout.names.push_back(field.name);
    layout.types.push_back(duckdb_type(field.type));
  }
  return layout;
}

std::int64_t ParquetFile::bytes_written() const { return writer_->count(); }

void ParquetFile::add(dd::DataChunk& chunk) {
  if (group_ && group_->Count() + chunk.size() > DEFAULT_ROW_GROUP_SIZE) encode_group(std::launch::async);
  if (!group_) {
    group_ = dd::make_uniq<dd::ColumnDataCollection>(dd::Allocator::DefaultAllocator(), types_);
    appending_ = std::make_unique<dd::ColumnDataAppendState>();
    group_->InitializeAppend(*appending_);
  }
  group_->Append(*appending_, chunk);
  if (group_->AllocationSize() >= row_group_bytes_max) encode_group(std::launch::async);
}

void ParquetFile::finish() {
  if (group_) encode_group(std::launch::deferred);
  while (!encoding_.empty()) write_oldest_group();
  function_.copy_to_finalize(context_, *bound_, *file_);
  writer_->finish();
}

void ParquetFile::encode_group(std::launch policy) {
  if (encoding_.size() >= encoders_max_) write_oldest_group();
  appending_.reset();
  encoding_.push_back(std::async(policy, [this, group = std::move(group_)] mutable {
    return function_.prepare_batch(context_, *bound_, *file_, std::move(group));
  }));
}

void ParquetFile::write_oldest_group() {
  const auto encoded = encoding_.front().get();
  encoding_.pop_front();
  function_.flush_batch(context_, *bound_, *file_, *encoded);
}

}  // namespace lochan::engine
