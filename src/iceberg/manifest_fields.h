#pragma once

#include <algorithm>
#include <format>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/json.h"
#include "iceberg/avro.h"

// What manifests and manifest lists share: Iceberg's way of laying fields out in Avro.
namespace lochan::iceberg {

inline Json required_field(int id, std::string_view name, Json type) {
  return {{"name", name}, {"type", std::move(type)}, {"field-id", id}};
}

inline Json optional_field(int id, std::string_view name, const Json& type) {
  Json json = required_field(id, name, Json::array({"null", type}));
  json["default"] = nullptr;
  return json;
}

inline Json record_type(std::string_view name, const std::vector<Json>& fields) {
  return {{"type", "record"}, {"name", name}, {"fields", fields}};
}

inline Json list_type(int element_id, Json element) {
  return {{"type", "array"}, {"items", std::move(element)}, {"element-id", element_id}};
}

inline void put(avro::Writer& out, bool value) { out.put_boolean(value); }
inline void put(avro::Writer& out, std::int64_t value) { out.put_integer(value); }
inline void put(avro::Writer& out, const std::string& value) { out.put_bytes(value); }

// Picks the branch of an optional field.
inline bool put_presence(avro::Writer& out, bool present) {
  out.put_integer(present ? 1 : 0);
  return present;
}

template <typename Value>
void put(avro::Writer& out, const std::optional<Value>& value) {
  if (put_presence(out, value.has_value())) put(out, *value);
}

// Far above any real count or size, and low enough to be added up.
inline constexpr std::int64_t count_max = std::int64_t{1} << 50U;

inline std::int64_t read_count(avro::Value& value, std::int64_t most = count_max) {
  const std::int64_t count = value.integer();
  if (count < 0 || count > most) throw Error(ErrorKind::corrupt, std::format("The number {} is out of range.", count));
  return count;
}

// Like each_field, but throws `corrupt` if one of the `required` fields is absent or null.
inline void read_fields(avro::Value& record, std::initializer_list<int> required,
                        const std::function<void(int, avro::Value&)>& visit) {
  std::vector<int> missing = required;
  record.each_field([&](int id, avro::Value& value) {
    std::erase(missing, id);
    visit(id, value);
  });
  if (!missing.empty()) throw Error(ErrorKind::corrupt, std::format("The field {} is missing.", missing.front()));
}

}  // namespace lochan::iceberg
