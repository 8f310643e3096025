#pragma once

#include <string>

#include "iceberg/manifest.h"
#include "parquet/compressor.h"
#include "parquet/dictionary.h"
#include "parquet/extremes.h"
#include "parquet/thrift.h"
#include "storage/store.h"

namespace lochan::parquet {

// One column of a file. It holds the compressed pages of one row group at a time.
class ColumnWriter {
 public:
  ColumnWriter(iceberg::Field field, Codec codec);

  void add_page(const Column& column, std::uint32_t rows);
  [[nodiscard]] std::size_t held_bytes() const { return pages_.size(); }
  // Writes the held pages at `offset`, which it moves on, and returns their ColumnChunk.
  Struct write_chunk(storage::Writer& output, std::int64_t& offset, std::int64_t& uncompressed_bytes);

  [[nodiscard]] Struct schema_element() const;
  [[nodiscard]] iceberg::ColumnStats stats() const;  // Of the chunks written.

 private:
  struct Chunk {
    Dictionary dictionary;
    Extremes extremes;
    std::int64_t rows = 0, nulls = 0, uncompressed_bytes = 0;
    int dictionary_pages = 0, plain_pages = 0;
  };

  void append_page(Bytes& out, int type, int header_id, const Struct& header, std::string_view body);
  [[nodiscard]] Struct statistics() const;
  [[nodiscard]] int physical_type() const;

  iceberg::Field field_;
  Codec codec_;
  bool uses_dictionary_;
  Chunk chunk_;
  Bytes pages_;
  Extremes extremes_;
  std::int64_t rows_ = 0, nulls_ = 0, bytes_ = 0;
};

}  // namespace lochan::parquet
