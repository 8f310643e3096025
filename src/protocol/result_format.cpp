#include "protocol/result_format.h"

#include <algorithm>
#include <array>
#include <format>
#include <utility>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

namespace lochan::protocol {
namespace {

struct Spelling {
  std::string_view name;
  std::string_view media_type;
};

// In the order of ResultFormat.
constexpr auto spellings = std::to_array<Spelling>({
    {"arrow", "application/vnd.apache.arrow.file"},
    {"parquet", "application/vnd.apache.parquet"},
    {"csv", "text/csv; charset=utf-8"},
    {"json", "application/json"},
    {"cells", "application/jsonl"},
    {"jsonl", "application/jsonl"},
});

}  // namespace

ResultRequest ResultRequest::from_json(const Json& value) {
  const std::string name = text_or(value, "format", "arrow");
  const auto* found = std::ranges::find(spellings, name, &Spelling::name);
  if (found == spellings.end()) {
    throw Error(ErrorKind::invalid, std::format("{} is not a result format.", excerpt(name)),
                "Use arrow, parquet, csv, json, jsonl or cells.");
  }
  const auto max_rows = optional_integer(value, "max_rows");
  if (max_rows.value_or(0) < 0) throw Error(ErrorKind::invalid, "max_rows cannot be negative.");
  return {.format = static_cast<ResultFormat>(found - spellings.begin()), .max_rows = max_rows};
}

Json ResultRequest::to_json() const {
  return {{"format", spellings.at(std::to_underlying(format)).name}, {"max_rows", or_null(max_rows)}};
}

std::string_view ResultRequest::media_type() const { return spellings.at(std::to_underlying(format)).media_type; }

}  // namespace lochan::protocol
