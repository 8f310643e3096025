#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_fwd.h"

namespace lochan::iceberg {

inline constexpr int type_depth_max = 32;
inline constexpr int decimal_precision_max = 38;
inline constexpr int schema_fields_max = 10'000;    // Nested fields count too.
inline constexpr int field_id_max = 2'147'483'447;  // Higher ids are reserved.

// Times and timestamps count microseconds.
enum class TypeKind : std::uint8_t {
  boolean,
  int32,
  int64,
  float32,
  float64,
  decimal,
  date,
  time,
  timestamp,
  timestamptz,
  string,
  uuid,
  fixed,
  binary,
  structure,
  list,
  map,
};

struct Field;

struct Type {
  TypeKind kind = TypeKind::string;
  int precision = 0;  // Of a decimal.
  int scale = 0;
  int length = 0;               // Of a fixed.
  std::vector<Field> children;  // A struct's fields; a list's "element"; a map's "key" and "value".

  [[nodiscard]] bool is_nested() const {
    return kind == TypeKind::structure || kind == TypeKind::list || kind == TypeKind::map;
  }

  bool operator==(const Type& other) const;  // Compares ids and docs too.
};

struct Field {
  int id = 0;
  std::string name;
  Type type;
  bool required = false;
  std::string doc;

  bool operator==(const Field& other) const = default;
};

inline bool Type::operator==(const Type& other) const = default;

struct Schema {
  int id = 0;
  std::vector<Field> fields;
  std::vector<int> identifier_field_ids;

  // A top-level field, without regard to ASCII case; null if there is none.
  [[nodiscard]] const Field* find(std::string_view name) const;
  // These two include nested fields.
  [[nodiscard]] const Field* find_by_id(int field_id) const;
  [[nodiscard]] int highest_field_id() const;
};

// "long", "decimal(10,2)", "fixed[16]", "list<string>", "map<string,int>", "struct<a:int,\"b c\":string>".
std::string type_name(const Type& type);

// The inverse of type_name, with every id 0. It ignores case and takes common SQL spellings too. Throws `invalid`.
Type parse_type(std::string_view text);

// Throws `invalid` for no columns, an empty struct, an empty or repeated name, or fields past the limits above.
void check_fields(const std::vector<Field>& fields);

// The id of a field, schema, partition spec or sort order under `key`. Throws `invalid`.
int id_of(const Json& object, std::string_view key);

Json schema_to_json(const Schema& schema);
Schema schema_from_json(const Json& json);  // Throws `invalid`.

}  // namespace lochan::iceberg
