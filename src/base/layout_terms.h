#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

// The terms of `partition_by` and `sort_by`, as headers, commands and SQL spell them. Parsing throws `invalid`.
namespace lochan {

struct PartitionTerm {
  std::string column;
  std::string transform;  // As Iceberg spells it: "identity", "day", "bucket[16]".
};

struct SortTerm {
  std::string column;
  bool is_descending = false;
  bool has_nulls_first = false;
};

// Splits each text at the commas between terms. It also rejoins a term that a YAML list has cut at its inner comma.
std::vector<std::string> split_terms(std::span<const std::string> texts);

// "region", "day(ts)", "bucket(16, id)"
PartitionTerm parse_partition_term(std::string_view text);
// "ts", "ts desc nulls first"
SortTerm parse_sort_term(std::string_view text);

}  // namespace lochan
