// A result as the messages that carry its rows.
#include <duckdb/execution/expression_executor.hpp>

#include "dialect/copy_rows.h"
#include "dialect/values/binary.h"
#include "engine/duck/chunks.h"
#include "engine/postgres/binding/binder.h"
#include "engine/postgres_dialect.h"
#include "parquet/batch.h"

namespace lochan::engine {
namespace {

template <typename Number>
void put_number(parquet::Bytes& out, Number number) {
  const Number swapped = std::byteswap(number);
  std::memcpy(out.extend(sizeof(swapped)), &swapped, sizeof(swapped));
}

class RowEncoder {
 public:
  RowEncoder(SessionState& session, const Chunks& rows, const model::PostgresClient& client)
      : copy_(client.copy), executor_(session.context()) {
    const std::vector<int>& formats = client.formats;
    if (formats.size() > 1 && formats.size() != rows.types.size())
      throw Error(ErrorKind::invalid, std::format("The query has {}, but {} formats are given.",
                                                  counted(std::ssize(rows.types), "column"), formats.size()));
    pg::Binder binder(session.context());
    dd::vector<dd::LogicalType> types;
    for (idx_t i = 0; i < rows.types.size(); ++i) {
      pg::Formula value = dd::make_uniq<dd::BoundReferenceExpression>(rows.types[i], i);
      const bool is_binary = copy_ ? copy_->kind == model::CopyKind::binary
                                   : !formats.empty() && formats[formats.size() == 1 ? 0 : i] == 1;
      forms_.push_back(is_binary ? binder.binary_of(std::move(value)) : binder.text_of(std::move(value)));
      executor_.AddExpression(*forms_.back());
      types.push_back(forms_.back()->GetReturnType());
    }
    encoded_.Initialize(session.context(), types);
    if (!copy_ || copy_->kind == model::CopyKind::binary) {
      pending_ = copy_ ? dialect::binary_copy_start : "";
      return;
    }
    lines_.emplace(*copy_);
    is_always_quoted_ = dialect::columns_among(rows.names, copy_->always_quoted);
    buffers_.resize(rows.types.size());
    for (const auto& [type, is_quoted] : std::views::zip(rows.types, is_always_quoted_)) {
      const pg::Type known = pg::wire_type(type);
      const bool is_number = (known.category() == dialect::Category::number && !known.is_id()) ||
                             known.category() == dialect::Category::moment;
      needs_look_.push_back(is_quoted || !is_number || !lines_->leaves_numbers());
    }
    if (!copy_->has_header) return;
    for (const auto& [name, buffer] : std::views::zip(rows.names, buffers_))
      fields_.push_back(lines_->field(buffer, name, false, rows.names.size() == 1));
    put_message([&] { put_line(); });
  }

  void put(dd::DataChunk& chunk) {
    encoded_.Reset();
    executor_.Execute(chunk, encoded_);
    std::vector<Column> columns(encoded_.data.begin(), encoded_.data.end());
    fields_.resize(columns.size());
    for (idx_t row = 0; row < chunk.size(); ++row) {
      if (lines_) take_line(columns, row);
      put_message([&] { lines_ ? put_line() : put_fields(columns, row); });
    }
  }

  void finish() {
    if (copy_ && !lines_) put_message([&] { put_number<std::int16_t>(out, -1); });
  }

  parquet::Bytes out;

 private:
  using Column = pg::Reader<std::optional<pg::Text>>;

  template <typename Fill>
  void put_message(const Fill& fill) {
    *out.extend(5) = copy_ ? 'd' : 'D';
    const std::size_t start = out.size();
    // Some clients expect the header of binary COPY in one message with the first row.
    if (!pending_.empty()) out.append(std::exchange(pending_, {}));
    fill();
    const auto size = std::byteswap(static_cast<std::uint32_t>(out.size() - start + 4));
    std::memcpy(out.extend(0) - (out.size() - start) - 4, &size, 4);
  }

  void put_fields(std::span<Column> columns, idx_t row) {
    put_number(out, static_cast<std::uint16_t>(columns.size()));
    for (Column& column : columns) {
      const std::optional<pg::Text> value = column.at(row);
      put_number(out, value ? static_cast<std::int32_t>(value->size()) : -1);
      if (value) out.append(*value);
    }
  }

  void take_line(std::span<Column> columns, idx_t row) {
    for (std::size_t place = 0; place < columns.size(); ++place) {
      const std::optional<pg::Text> value = columns[place].at(row);
      fields_[place] = !value ? pg::Text(copy_->null)
                       : needs_look_[place]
                           ? lines_->field(buffers_[place], *value, is_always_quoted_[place], columns.size() == 1)
                           : *value;
    }
  }

  void put_line() {
    std::size_t size = 0;
    for (const pg::Text field : fields_) size += field.size() + 1;
    auto* at = out.extend(size);
    for (const pg::Text field : fields_) {
      std::memcpy(at, field.data(), field.size());
      at += field.size();
      *at++ = copy_->delimiter[0];
    }
    at[-1] = '\n';
  }

  const std::optional<model::CopyFormat>& copy_;
  pg::Formulas forms_;
  dd::ExpressionExecutor executor_;
  dd::DataChunk encoded_;
  std::optional<dialect::CopyWriter> lines_;
  std::vector<bool> is_always_quoted_, needs_look_;
  std::vector<std::string> buffers_;
  std::vector<pg::Text> fields_;  // Of one line.
  std::string_view pending_;
};

}  // namespace

std::vector<model::PostgresColumn> postgres_columns(const Rows& rows) {
  const auto& chunks = dynamic_cast<const Chunks&>(rows);
  std::vector<model::PostgresColumn> columns;
  for (const auto& [name, held] : std::views::zip(chunks.names, chunks.types)) {
    const pg::Type type = pg::wire_type(held);
    columns.push_back({name, type.oid(), type.is_array ? -1 : type.entry().bytes, pg::type_modifier(held)});
  }
  return columns;
}

std::int64_t write_postgres_rows(Session& session, Rows& rows, const std::string& uri, const ResultLimits& limits,
                                 const OnWritten& on_written) {
  SessionState& state = session.state();
  return state.guard([&] {
    Chunks& chunks = Chunks::of(rows);
    std::optional<RowEncoder> encoder;
    state.in_transaction([&] { encoder.emplace(state, chunks, pg::Client::of(state.context()).given); });
    const auto output = state.engine.store.create(uri, storage::Durability::scratch);
    std::int64_t row_count = 0;
    std::int64_t byte_count = 0;
    while (const auto chunk = chunks.next()) {
      encoder->put(*chunk);
      limits.check(row_count += static_cast<std::int64_t>(chunk->size()),
                   byte_count += static_cast<std::int64_t>(encoder->out.size()));
      output->write(encoder->out.view());
      encoder->out.truncate(0);
      on_written(row_count, byte_count);
    }
    encoder->finish();
    output->write(encoder->out.view());
    output->finish();
    return row_count;
  });
}

}  // namespace lochan::engine
