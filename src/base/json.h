#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_fwd.h"

// Initialise a Json from another with `=`: braces would wrap it in an array.
namespace lochan {

inline constexpr int json_depth_max = 256;

// Throws `invalid`, naming `what`, for bad syntax or nesting past json_depth_max.
Json parse_json(std::string_view text, std::string_view what = "The text");

// Bytes that are not UTF-8 become U+FFFD.
std::string dump_json(const Json& value, int indent = -1);

// Null when the key is absent.
const Json& field(const Json& object, std::string_view key);

// These throw `invalid`, naming the key, when a value has the wrong type or a required one is absent or null.
const std::string& text_of(const Json& object, std::string_view key);
std::string text_or(const Json& object, std::string_view key, std::string_view fallback = {});
std::int64_t integer_of(const Json& object, std::string_view key);
std::optional<std::int64_t> optional_integer(const Json& object, std::string_view key);
bool flag_of(const Json& object, std::string_view key, bool fallback = false);
const Json& list_of(const Json& object, std::string_view key);  // Empty when absent.
std::vector<std::string> texts_of(const Json& object, std::string_view key);

// The named fields of an object, with null for absent ones.
Json pick(const Json& object, std::initializer_list<std::string_view> keys);

// Null for an empty text.
Json text_or_null(std::string_view text);

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

}  // namespace lochan
