#include "base/names.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <format>
#include <memory>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"

namespace lochan {
namespace {

constexpr std::size_t name_bytes_max = 255;
constexpr std::size_t namespace_depth_max = 16;

bool has_only_name_characters(std::string_view name) {
  while (!name.empty()) {
    utf8proc_int32_t c = 0;
    const auto length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(name.data()), std::ssize(name), &c);
    if (length < 0) return false;
    const auto category = utf8proc_category(c);
    const bool letter_mark_or_digit = category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_ND;
    if (!letter_mark_or_digit && c != '_' && c != '-' && c != ' ') return false;
    name.remove_prefix(length);
  }
  return true;
}

bool is_composed(const std::string& name) {
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> composed(
      utf8proc_NFC(reinterpret_cast<const utf8proc_uint8_t*>(name.c_str())), std::free);
  return composed && name == reinterpret_cast<const char*>(composed.get());
}

}  // namespace

TableName TableName::parse(std::string_view dotted) {
  const auto dot = dotted.rfind('.');
  if (dot == std::string_view::npos || dot == 0 || dot + 1 == dotted.size()) {
    throw Error(ErrorKind::invalid, std::format("{} is not a table name.", excerpt(dotted)),
                "Write it as namespace.table, such as bronze.trips.");
  }
  return {.namespace_path = std::string(dotted.substr(0, dot)), .name = std::string(dotted.substr(dot + 1))};
}

std::string TableName::dotted() const { return namespace_path + '.' + name; }
std::string TableName::key() const { return to_lower(dotted()); }
std::string TableName::sql() const { return sql_identifier(namespace_path) + '.' + sql_identifier(name); }

void check_name(std::string_view name, std::string_view what) {
  if (name.empty() || name.size() > name_bytes_max || trim(name) != name || !has_only_name_characters(name) ||
      !is_composed(std::string(name))) {
    throw Error(
        ErrorKind::invalid, std::format("{} is not a valid {} name.", excerpt(name), what),
        std::format("Use up to {} letters, digits, '_', '-' and inner spaces, in Unicode form NFC.", name_bytes_max));
  }
}

void check_namespace_path(std::string_view path) {
  static constexpr std::array<std::string_view, 5> reserved{"lochan", "system", "temp", "pg_catalog",
                                                            "information_schema"};
  const auto levels = split(path, '.');
  if (levels.empty() || levels.size() > namespace_depth_max) {
    throw Error(ErrorKind::invalid, std::format("A namespace has 1 to {} levels.", namespace_depth_max));
  }
  for (const std::string& level : levels) check_name(level, "namespace");
  if (std::ranges::contains(reserved, to_lower(levels.front()))) {
    throw Error(ErrorKind::invalid, std::format("SQL reserves the name '{}'.", levels.front()),
                "Choose another name for the namespace.");
  }
}

void check_spelling(std::string_view written, std::string_view stored) {
  if (written == stored || to_lower(written) != to_lower(stored)) return;
  throw Error(ErrorKind::invalid,
              std::format("Having {} beside {}, which differs only in case, is not supported.", excerpt(written),
                          excerpt(stored)),
              "If you mean that one, spell it so, in double quotes.");
}

void check_table_name(const TableName& table) {
  check_namespace_path(table.namespace_path);
  check_name(table.name, "table");
}

std::string checked_tag(std::string_view tag) {
  std::string lower = to_lower(tag);
  if (!tag.empty() && tag.size() <= 100 &&
      lower.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.:-") == std::string::npos)
    return lower;
  throw Error(ErrorKind::invalid, std::format("{} is not a valid tag.", excerpt(tag)),
              "Use up to 100 letters from A to Z, digits, '_', '.', ':' and '-'.");
}

void check_repository_name(std::string_view name) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; };
  if (name.empty() || name.size() > name_bytes_max || !std::ranges::all_of(name, allowed)) {
    throw Error(ErrorKind::invalid, std::format("{} is not a valid repository name.", excerpt(name)),
                std::format("Use 1 to {} of A-Z, a-z, 0-9, '_' and '-'.", name_bytes_max));
  }
}

std::string lake_name(const std::string& name, bool has_twin) {
  try {
    check_name(name, "table");
    if (!has_twin) return name;
  } catch (const Error&) {
    // It gets another.
  }
  std::string plain = name.substr(0, 200);
  std::ranges::replace_if(plain, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return std::format("{}_{}", plain, sha256_hex(name).substr(0, 6));
}

}  // namespace lochan
