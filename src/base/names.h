#pragma once

#include <string>
#include <string_view>

namespace lochan {

// Names keep their spelling and are compared without regard to ASCII case, as in SQL.
struct TableName {
  std::string namespace_path;  // Dotted.
  std::string name;

  // Splits at the last dot; throws `invalid` if there is none.
  static TableName parse(std::string_view dotted);

  [[nodiscard]] std::string dotted() const;
  [[nodiscard]] std::string key() const;  // Equal for names of the same table.
  [[nodiscard]] std::string sql() const;  // Quoted for use in a statement.

  bool operator==(const TableName& other) const { return key() == other.key(); }
};

// Throws `invalid` unless `name` suits a new table, namespace level or environment (`what`): up to 255 bytes of
// letters, digits, '_', '-' and inner spaces, in Unicode form NFC.
void check_name(std::string_view name, std::string_view what);

// Checks each level, the depth, and that the first level is not one that SQL reserves.
void check_namespace_path(std::string_view path);

// For SQL in which case tells names apart, so that it may mean something else than the one that we found.
void check_spelling(std::string_view written, std::string_view stored);
void check_table_name(const TableName& table);

// In lower case. Throws `invalid` unless it matches [A-Za-z0-9_.:-]{1,100}.
std::string checked_tag(std::string_view tag);

// Throws `invalid` unless it matches [A-Za-z0-9_-]{1,255}.
void check_repository_name(std::string_view name);

// A name that the lake cannot have gets a part of its hash, so that it is the same in every run and no other's.
std::string lake_name(const std::string& name, bool has_twin = false);

}  // namespace lochan
