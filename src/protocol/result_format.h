#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/json_fwd.h"

namespace lochan::protocol {

enum class ResultFormat : std::uint8_t { arrow, parquet, csv, json, cells, jsonl };

// How a client wants a result: {"format", "max_rows"}.
struct ResultRequest {
  ResultFormat format = ResultFormat::arrow;
  std::optional<std::int64_t> max_rows;

  static ResultRequest from_json(const Json& value);  // Throws `invalid`.
  [[nodiscard]] Json to_json() const;

  [[nodiscard]] bool is_text() const { return format != ResultFormat::arrow && format != ResultFormat::parquet; }
  [[nodiscard]] std::string_view media_type() const;
};

}  // namespace lochan::protocol
