// The rows of COPY, as text, CSV and binary.
#pragma once

#include "dialect/values/plain_values.h"
#include "model/postgres_client.h"

namespace lochan::dialect {

inline constexpr std::string_view binary_copy_start{"PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0", 19};

// For each column, whether the option names it.
std::vector<bool> columns_among(std::span<const std::string> columns, std::span<const std::string> named);

class CopyWriter {
 public:
  explicit CopyWriter(model::CopyFormat format);
  // For text and CSV. Returns the value, or `buffer` if it needs escapes. `is_alone` says that the row has no other
  // field.
  std::string_view field(std::string& buffer, std::string_view value, bool is_always_quoted, bool is_alone) const;
  // Whether every number, date and time is its own field.
  [[nodiscard]] bool leaves_numbers() const;

 private:
  model::CopyFormat format_;
  std::array<bool, 256> is_special_{};
};

class CopyReader {
 public:
  CopyReader(model::CopyFormat format, std::vector<std::string> columns);

  // Takes the header from the front of the first block.
  void skip_header(std::string_view& rest);
  // The size of the whole rows at the start of the bytes.
  [[nodiscard]] std::size_t whole_rows_in(std::string_view bytes) const;
  // Takes a row from the front, and gives a field for each column. They last until the next call. False at the end.
  bool read(std::string_view& rest, List<std::string_view>& fields);

 private:
  // False, with nothing taken, for a line that has quotes or escapes.
  bool split_plain(std::string_view& rest, List<std::string_view>& fields) const;
  void split_text(std::string_view& rest, List<std::string_view>& fields);
  void split_csv(std::string_view& rest, List<std::string_view>& fields);
  std::string_view unescaped(std::string_view raw, std::size_t place);

  model::CopyFormat format_;
  std::vector<std::string> columns_, buffers_;
  std::vector<bool> never_null_, null_if_quoted_;
};

}  // namespace lochan::dialect
