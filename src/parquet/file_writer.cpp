#include "parquet/file_writer.h"

#include <algorithm>
#include <format>

#include "base/version.h"

namespace lochan::parquet {
namespace {

constexpr std::string_view magic = "PAR1";
constexpr std::size_t group_bytes_max = 32U << 20U;

}  // namespace

FileWriter::FileWriter(storage::Store& store, std::string uri, std::span<const iceberg::Field> fields, Format format,
                       storage::Durability durability)
    : file_{.path = std::move(uri)}, format_(format), output_(store.create(file_.path, durability)) {
  columns_.reserve(fields.size());
  for (const iceberg::Field& field : fields) columns_.emplace_back(field, format.codec);
  write(magic);
}

void FileWriter::write(std::string_view bytes) {
  output_->write(bytes);
  file_.size_bytes += std::ssize(bytes);
}

void FileWriter::add(const Batch& batch) {
  std::size_t held_bytes = 0;
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    columns_[i].add_page(batch.columns[i], batch.rows());
    held_bytes += columns_[i].held_bytes();
  }
  group_rows_ += batch.rows();
  if (group_rows_ >= format_.group_rows_max || held_bytes >= group_bytes_max) write_group();
}

void FileWriter::write_group() {
  const std::int64_t start = file_.size_bytes;
  std::int64_t uncompressed_bytes = 0;
  std::string chunks;
  for (ColumnWriter& column : columns_)
    chunks += column.write_chunk(*output_, file_.size_bytes, uncompressed_bytes).bytes();
  groups_ += Struct()
                 .list(1, Struct::Of::structure, columns_.size(), chunks)
                 .i64(2, uncompressed_bytes)
                 .i64(3, group_rows_)
                 .i64(5, start)
                 .i64(6, file_.size_bytes - start)
                 .bytes();
  file_.split_offsets.push_back(start);
  file_.record_count += std::exchange(group_rows_, 0);
}

iceberg::DataFile FileWriter::finish() {
  if (group_rows_ > 0) write_group();
  std::string schema = Struct().text(4, "table").i32(5, std::ssize(columns_)).bytes();
  std::string orders;
  for (const ColumnWriter& column : columns_) {
    schema += column.schema_element().bytes();
    orders += Struct().marker(1).bytes();
    file_.columns.push_back(column.stats());
  }
  std::string footer = Struct()
                           .i32(1, 1)
                           .list(2, Struct::Of::structure, columns_.size() + 1, schema)
                           .i64(3, file_.record_count)
                           .list(4, Struct::Of::structure, file_.split_offsets.size(), groups_)
                           // Java's reader trusts statistics only if it can parse this.
                           .text(6, std::format("lochan version {} (build release)", version()))
                           .list(7, Struct::Of::structure, columns_.size(), orders)
                           .bytes();
  const auto size = static_cast<std::uint32_t>(footer.size());
  write(footer.append(reinterpret_cast<const char*>(&size), sizeof(size)).append(magic));
  output_->finish();
  std::ranges::sort(file_.columns, {}, &iceberg::ColumnStats::field_id);
  return std::move(file_);
}

}  // namespace lochan::parquet
