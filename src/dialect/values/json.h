// PostgreSQL's json, which keeps its text as it was written, and jsonb, which has one form for each value.
#pragma once

#include "dialect/values/plain_values.h"

namespace lochan::dialect {

// It points into the text that it was parsed from.
struct JsonValue {
  // In the order in which jsonb sorts them.
  enum class Kind : std::uint8_t { null, string, number, boolean, array, object };

  static JsonValue parse(std::string_view text);
  // With its objects as jsonb has them: the shorter keys first, and of equal keys only the last.
  static JsonValue parse_binary(std::string_view text);

  [[nodiscard]] bool is_scalar() const { return kind < Kind::array; }
  [[nodiscard]] std::string_view kind_name() const;
  [[nodiscard]] std::string binary_text() const;
  [[nodiscard]] std::string compact_text() const;
  [[nodiscard]] std::string pretty_text() const;
  [[nodiscard]] std::optional<std::string> as_text() const;  // What ->> gives.
  [[nodiscard]] std::string sort_key() const;

  // These are null where there is none. A negative place counts from the end.
  [[nodiscard]] const JsonValue* member(std::string_view name) const;
  [[nodiscard]] const JsonValue* element(std::int64_t place) const;
  [[nodiscard]] const JsonValue* at(const List<std::string_view>& path) const;

  [[nodiscard]] bool contains(const JsonValue& other, bool is_top = true) const;
  [[nodiscard]] bool has_key(std::string_view name) const;
  void sort_members();
  void strip_nulls(bool in_arrays);

  Kind kind = Kind::null;
  std::string_view raw;
  std::string string;  // Of a string, without its escapes.
  std::string key;     // Of an object's member.
  std::vector<JsonValue> parts;
};

std::string json_string(std::string_view text);
JsonValue concatenated(JsonValue a, JsonValue b);

enum class JsonEdit : std::uint8_t { remove, replace, set, insert_before, insert_after };
void edit_json(JsonValue& root, const List<std::string_view>& path, JsonEdit edit, const JsonValue& value = {});

}  // namespace lochan::dialect
