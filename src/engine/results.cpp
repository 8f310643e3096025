#include "engine/results.h"

#include <duckdb/common/serializer/binary_deserializer.hpp>
#include <duckdb/common/serializer/binary_serializer.hpp>
#include <duckdb/common/serializer/memory_stream.hpp>
#include <duckdb/common/vector_operations/vector_operations.hpp>
#include <format>
#include <limits>

#include "base/invariant.h"
#include "base/text.h"
#include "engine/results/encoders.h"
#include "engine/write/parquet_file.h"

// A stored result is a series of blocks, each its length and then DuckDB's serialised form: the columns, then the
// chunks. A trailer of zero and the row count marks it whole. Results expire within a day, so the form may change.
namespace lochan::engine {
namespace {

using Length = std::uint64_t;
constexpr std::size_t trailer_bytes = 2 * sizeof(Length);

// So much is counted and stored in a few hundredths of a second.
constexpr std::int64_t preview_rows_max = 100'000;
constexpr std::int64_t preview_bytes_max = 10'000'000;

class BlockWriter {
 public:
  explicit BlockWriter(storage::Writer& output) : output_(output) {}

  template <typename Fill>
  void add(const Fill& fill) {
    buffer_.Rewind();
    buffer_.Write<Length>(0);
    dd::SerializationOptions options;
    options.storage_compatibility = dd::StorageCompatibility::Latest();
    dd::BinarySerializer serializer(buffer_, options);
    serializer.Begin();
    fill(serializer);
    serializer.End();
    dd::Store<Length>(buffer_.GetPosition() - sizeof(Length), buffer_.GetData());
    flush();
  }

  void add_trailer(Length row_count) {
    buffer_.Rewind();
    buffer_.Write<Length>(0);
    buffer_.Write<Length>(row_count);
    flush();
  }

  [[nodiscard]] std::int64_t bytes() const { return bytes_; }

 private:
  void flush() {
    output_.write({dd::const_char_ptr_cast(buffer_.GetData()), buffer_.GetPosition()});
    bytes_ += static_cast<std::int64_t>(buffer_.GetPosition());
  }

  storage::Writer& output_;
  dd::MemoryStream buffer_;
  std::int64_t bytes_ = 0;
};

class StoredRows final : public Chunks {
 public:
  StoredRows(SessionState& session, const std::string& uri)
      : session_(session), input_(session.engine.store.open(uri)) {
    if (input_->size() < trailer_bytes || length_at(input_->size() - trailer_bytes) != 0) throw damaged();
    row_count_ = static_cast<std::int64_t>(length_at(input_->size() - sizeof(Length)));
    rows_left_ = row_count_;
    read_block([&](dd::Deserializer& block) {
      names = block.ReadProperty<dd::vector<std::string>>(100, "names");
      types = block.ReadProperty<dd::vector<dd::LogicalType>>(101, "types");
    });
  }

  dd::unique_ptr<dd::DataChunk> next() override {
    session_.check_interrupt();
    if (rows_left_ == 0) return nullptr;
    auto chunk = dd::make_uniq<dd::DataChunk>();
    read_block([&](dd::Deserializer& block) { chunk->Deserialize(block); });
    if (chunk->size() > rows_left_) throw damaged();
    rows_left_ -= chunk->size();
    return chunk;
  }

  [[nodiscard]] std::int64_t row_count() const { return row_count_; }

 private:
  static Error damaged() { return {ErrorKind::corrupt, "The stored result is damaged.", "Run the query again."}; }

  Length length_at(std::uint64_t offset) {
    Length length = 0;
    if (input_->read_at(offset, {dd::char_ptr_cast(&length), sizeof length}) != sizeof length) throw damaged();
    return length;
  }

  template <typename Read>
  void read_block(const Read& read) {
    const Length length = length_at(offset_);
    offset_ += sizeof length;
    if (length == 0 || length > input_->size() - offset_) throw damaged();
    buffer_.resize(length);
    offset_ += input_->read_at(offset_, buffer_);
    dd::MemoryStream stream(dd::data_ptr_cast(buffer_.data()), length);
    dd::BinaryDeserializer deserializer(stream);
    deserializer.Begin();
    read(deserializer);
    deserializer.End();
  }

  SessionState& session_;
  std::unique_ptr<storage::Reader> input_;
  std::string buffer_;
  std::uint64_t offset_ = 0;
  std::int64_t row_count_ = 0;
  idx_t rows_left_ = 0;
};

// The same rows in the types that Parquet and Arrow hold faithfully.
class PortableRows final : public Chunks {
 public:
  PortableRows(SessionState& session, Chunks& source) : session_(session), source_(source) {
    names = source.names;
    dd::QueryResult::DeduplicateColumns(names);
    for (const dd::LogicalType& type : source.types) types.push_back(portable_type(type));
  }

  dd::unique_ptr<dd::DataChunk> next() override {
    auto chunk = source_.next();
    if (!chunk || types == source_.types) return chunk;
    auto portable = dd::make_uniq<dd::DataChunk>();
    portable->Initialize(dd::Allocator::DefaultAllocator(), types);
    session_.in_transaction([&] {
      for (idx_t column = 0; column < types.size(); ++column)
        dd::VectorOperations::Cast(session_.context(), chunk->data[column], portable->data[column], chunk->size());
    });
    portable->SetChildCardinality(chunk->size());
    return portable;
  }

 private:
  SessionState& session_;
  Chunks& source_;
};

void check_limit(std::int64_t amount, std::optional<std::int64_t> limit, std::string_view unit) {
  if (!limit || amount <= *limit) return;
  throw Error(ErrorKind::too_large,
              std::format("The result is over this instance's limit of {}.", counted(*limit, unit)),
              "Select less, or write it to a table with --into.");
}

// Writes the stored form of the rows that pass through it.
class StoringRows final : public Chunks {
 public:
  StoringRows(SessionState& session, Chunks& source, const std::string& uri, const ResultLimits& limits)
      : source_(source),
        limits_(limits),
        output_(session.engine.store.create(uri, storage::Durability::scratch)),
        blocks_(*output_) {
    names = source.names;
    types = source.types;
    blocks_.add([&](dd::Serializer& block) {
      block.WriteProperty(100, "names", names);
      block.WriteProperty(101, "types", types);
    });
  }

  dd::unique_ptr<dd::DataChunk> next() override {
    auto chunk = source_.next();
    if (!chunk) {
      finish();
      return nullptr;
    }
    row_count_ += static_cast<std::int64_t>(chunk->size());
    blocks_.add([&](dd::Serializer& block) { chunk->Serialize(block, false); });
    limits_.check(row_count_, blocks_.bytes());
    return chunk;
  }

  void finish() {
    blocks_.add_trailer(row_count_);
    output_->finish();
  }

  [[nodiscard]] std::int64_t bytes() const { return blocks_.bytes(); }

 private:
  Chunks& source_;
  ResultLimits limits_;
  std::unique_ptr<storage::Writer> output_;
  BlockWriter blocks_;
  std::int64_t row_count_ = 0;
};

// Passes on the first rows, and can then go through the rest to count them.
class CountedRows final : public Chunks {
 public:
  CountedRows(Chunks& source, std::optional<std::int64_t> rows_max, std::function<void(std::int64_t)> before_each = {})
      : source_(source),
        rows_max_(rows_max.value_or(std::numeric_limits<std::int64_t>::max())),
        before_each_(std::move(before_each)) {
    names = source.names;
    types = source.types;
  }

  dd::unique_ptr<dd::DataChunk> next() override {
    auto chunk = count_ < rows_max_ ? take() : nullptr;
    if (chunk && count_ > rows_max_) chunk->Slice(0, chunk->size() - (count_ - rows_max_));
    return chunk;
  }

  std::int64_t count_all() {
    while (take()) {
    }
    return count_;
  }

  // Whether the end came before `is_enough` held for the number of rows that were left out.
  bool reaches_end(const std::function<bool(std::int64_t)>& is_enough) {
    while (!has_ended_ && !is_enough(count_ - rows_max_)) take();
    return has_ended_;
  }

 private:
  dd::unique_ptr<dd::DataChunk> take() {
    if (has_ended_) return nullptr;
    if (before_each_) before_each_(count_);
    auto chunk = source_.next();
    has_ended_ = !chunk;
    if (chunk) count_ += static_cast<std::int64_t>(chunk->size());
    return chunk;
  }

  Chunks& source_;
  std::int64_t rows_max_;
  std::function<void(std::int64_t)> before_each_;
  std::int64_t count_ = 0;
  bool has_ended_ = false;
};

class CountedWriter final : public storage::Writer {
 public:
  explicit CountedWriter(std::unique_ptr<storage::Writer> output) : output_(std::move(output)) {}

  void write(std::string_view piece) override {
    output_->write(piece);
    bytes += std::ssize(piece);
  }
  void finish() override { output_->finish(); }

  std::int64_t bytes = 0;

 private:
  std::unique_ptr<storage::Writer> output_;
};

void encode_in_order(SessionState& session, Chunks& rows, model::ResultFormat format,
                     std::optional<std::int64_t> row_count, storage::Writer& output) {
  using model::ResultFormat;
  invariant(format != ResultFormat::parquet, "Parquet is written from a stored result");
  if (format == ResultFormat::arrow) {
    PortableRows portable(session, rows);
    encode_arrow(session, portable, output);
  }
  if (format == ResultFormat::csv) encode_csv(session, rows, output);
  if (format == ResultFormat::json) encode_json(rows, output);
  if (format == ResultFormat::jsonl) encode_json_lines(rows, output);
  if (format == ResultFormat::cells) encode_cells(session, rows, row_count, output);
}

void encode_stored(SessionState& session, StoredRows& stored, const model::ResultRequest& request,
                   const std::string& uri) {
  CountedRows rows(stored, request.max_rows);
  if (request.format == model::ResultFormat::parquet) {
    PortableRows portable(session, rows);
    ParquetFile file(session, uri, {.names = portable.names, .types = portable.types}, storage::Durability::scratch);
    while (const auto chunk = portable.next()) file.add(*chunk);
    file.finish();
    return;
  }
  const auto output = session.engine.store.create(uri, storage::Durability::scratch);
  encode_in_order(session, rows, request.format, stored.row_count(), *output);
  output->finish();
}

}  // namespace

void ResultLimits::check(std::int64_t rows, std::int64_t bytes) const {
  check_limit(rows, rows_max, "row");
  check_limit(bytes, bytes_max, "byte");
}

std::int64_t store_result(Session& session, Rows& rows, const std::string& uri, const ResultLimits& limits) {
  return session.state().guard([&] {
    StoringRows storing(session.state(), Chunks::of(rows), uri, limits);
    return CountedRows(storing, {}).count_all();
  });
}

std::optional<std::int64_t> stream_result(Session& session, Rows& rows, const StreamedResult& result) {
  SessionState& state = session.state();
  return state.guard([&] {
    std::optional<StoringRows> storing;
    if (!result.stored_uri.empty()) storing.emplace(state, Chunks::of(rows), result.stored_uri, result.limits);
    CountedWriter output(state.engine.store.create(result.encoded_uri, storage::Durability::scratch));
    CountedRows counted(storing ? *storing : Chunks::of(rows), result.request.max_rows, [&](std::int64_t row_count) {
      if (result.on_written) result.on_written(row_count, output.bytes);
    });
    encode_in_order(state, counted, result.request.format, std::nullopt, output);
    const bool is_whole = counted.reaches_end([&](std::int64_t left_out) {
      return result.is_preview && storing && left_out > preview_rows_max && storing->bytes() > preview_bytes_max;
    });
    if (storing && !is_whole) storing->finish();
    output.finish();
    return is_whole ? std::optional(counted.count_all()) : std::nullopt;
  });
}

std::int64_t write_arrow_file(Session& session, Rows& rows, const std::string& uri) {
  return stream_result(session, rows, {.request = {.format = model::ResultFormat::arrow}, .encoded_uri = uri})
      .value_or(0);
}

std::vector<TextRow> text_rows(Session& session, Rows& rows, std::size_t rows_max) {
  return session.state().guard([&] {
    std::vector<TextRow> texts;
    while (const auto chunk = texts.size() < rows_max ? Chunks::of(rows).next() : nullptr) {
      for (idx_t row = 0; row < chunk->size() && texts.size() < rows_max; ++row) {
        TextRow& values = texts.emplace_back();
        for (idx_t column = 0; column < chunk->ColumnCount(); ++column) {
          const dd::Value value = chunk->GetValue(column, row);
          values.push_back(value.IsNull() ? std::nullopt : std::optional(value.ToString()));
        }
      }
    }
    return texts;
  });
}

std::optional<std::string> first_text(Session& session, std::string_view sql) {
  const auto rows = text_rows(session, *session.query(sql), 1);
  return rows.empty() ? std::nullopt : rows.front().front();
}

void encode_result(Session& session, const std::string& stored_uri, const model::ResultRequest& request,
                   const std::string& target_uri) {
  SessionState& state = session.state();
  state.guard([&] {
    // Casts and Arrow's types may consult the catalog.
    state.end_query();
    state.connection->BeginTransaction();
    StoredRows rows(state, stored_uri);
    encode_stored(state, rows, request, target_uri);
    state.connection->Commit();
  });
}

}  // namespace lochan::engine
