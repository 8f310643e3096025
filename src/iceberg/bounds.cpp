#include "iceberg/bounds.h"

#include <utf8proc.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <format>
#include <limits>
#include <utility>

#include "base/error.h"

namespace lochan::iceberg {
namespace {

static_assert(std::endian::native == std::endian::little, "Bounds are copied as they lie in memory.");

constexpr std::size_t bound_length_max = 16;
constexpr std::size_t uuid_bytes = 16;
constexpr double infinity = std::numeric_limits<double>::infinity();

Error not_a_bound(ErrorKind kind, const Type& type) {
  return {kind, std::format("A column's bound is not a value of its type, {}.", type_name(type))};
}

template <typename Value>
const Value& as(const Type& type, const Literal& literal) {
  const Value* value = std::get_if<Value>(&literal);
  if (value == nullptr) throw not_a_bound(ErrorKind::invalid, type);
  return *value;
}

template <typename Number>
std::string bytes_of(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

template <typename Number>
Number number_in(std::string_view bytes) {
  Number number{};
  bytes.copy(reinterpret_cast<char*>(&number), sizeof number);
  return number;
}

// Two's complement, big-endian, in as few bytes as keep the sign.
std::string encode_decimal(__int128 unscaled) {
  std::string bytes;
  while (true) {
    const auto lowest = static_cast<std::int8_t>(unscaled);
    bytes.insert(bytes.begin(), static_cast<char>(lowest));
    if (unscaled == lowest) return bytes;
    unscaled >>= 8;
  }
}

__int128 decode_decimal(std::string_view bytes) {
  __int128 unscaled = static_cast<std::uint8_t>(bytes.front()) < 0x80 ? 0 : -1;
  for (const char byte : bytes) unscaled = (unscaled * 256) + static_cast<std::uint8_t>(byte);
  return unscaled;
}

bool is_real(const Type& type) { return type.kind == TypeKind::float32 || type.kind == TypeKind::float64; }
bool is_bytes(const Type& type) { return type.kind == TypeKind::binary || type.kind == TypeKind::fixed; }

// `outward` is the infinity on the bound's side.
std::string real_bound(const Type& type, const Literal& literal, double outward) {
  double value = as<double>(type, literal);
  if (value == 0) value = std::copysign(0.0, outward);
  if (type.kind == TypeKind::float32) {
    const auto nearest = static_cast<float>(value);
    const bool inside = outward < 0 ? nearest > value : nearest < value;
    value = inside ? std::nextafter(nearest, static_cast<float>(outward)) : nearest;
  }
  return encode_bound(type, value);
}

struct TextStart {
  std::string_view bytes;
  std::u32string characters;
};

// Stops early at bytes that are not UTF-8.
TextStart start_of(std::string_view text) {
  std::u32string characters;
  std::string_view rest = text;
  while (!rest.empty() && characters.size() < bound_length_max) {
    utf8proc_int32_t character = 0;
    const auto size =
        utf8proc_iterate(reinterpret_cast<const std::uint8_t*>(rest.data()), std::ssize(rest), &character);
    if (size < 0) break;
    characters += static_cast<char32_t>(character);
    rest.remove_prefix(size);
  }
  return {text.substr(0, text.size() - rest.size()), std::move(characters)};
}

std::optional<std::string> text_upper_bound(const std::string& text) {
  auto [bytes, characters] = start_of(text);
  if (bytes.size() == text.size()) return text;
  while (characters.ends_with(U'\U0010FFFF')) characters.pop_back();
  if (characters.empty()) return std::nullopt;
  characters.back() = characters.back() == 0xD7FF ? 0xE000 : characters.back() + 1;  // Surrogates lie between.
  std::string bound;
  for (const char32_t character : characters) {
    std::array<std::uint8_t, 4> encoded{};
    const auto size = utf8proc_encode_char(static_cast<utf8proc_int32_t>(character), encoded.data());
    bound.append(encoded.begin(), encoded.begin() + size);
  }
  return bound;
}

std::optional<std::string> bytes_upper_bound(const std::string& bytes) {
  if (bytes.size() <= bound_length_max) return bytes;
  std::string bound = bytes.substr(0, bound_length_max);
  while (bound.ends_with('\xFF')) bound.pop_back();
  if (bound.empty()) return std::nullopt;
  bound.back() = static_cast<char>(static_cast<std::uint8_t>(bound.back()) + 1);
  return bound;
}

}  // namespace

std::string encode_bound(const Type& type, const Literal& value) {
  switch (type.kind) {
    case TypeKind::boolean:
      return bytes_of<std::uint8_t>(as<bool>(type, value) ? 1 : 0);
    case TypeKind::int32:
    case TypeKind::date:
      if (!std::in_range<std::int32_t>(as<std::int64_t>(type, value))) break;
      return bytes_of(static_cast<std::int32_t>(as<std::int64_t>(type, value)));
    case TypeKind::int64:
    case TypeKind::time:
    case TypeKind::timestamp:
    case TypeKind::timestamptz:
      return bytes_of(as<std::int64_t>(type, value));
    case TypeKind::float32:
    case TypeKind::float64: {
      const double real = as<double>(type, value);
      if (std::isnan(real)) break;
      return type.kind == TypeKind::float32 ? bytes_of(static_cast<float>(real)) : bytes_of(real);
    }
    case TypeKind::decimal:
      return encode_decimal(as<__int128>(type, value));
    case TypeKind::uuid:
      if (as<std::string>(type, value).size() != uuid_bytes) break;
      [[fallthrough]];
    case TypeKind::string:
    case TypeKind::fixed:
    case TypeKind::binary:
      return as<std::string>(type, value);
    case TypeKind::structure:
    case TypeKind::list:
    case TypeKind::map:
      break;
  }
  throw not_a_bound(ErrorKind::invalid, type);
}

Literal decode_bound(const Type& type, std::string_view bytes) {
  switch (type.kind) {
    case TypeKind::boolean:
      if (bytes.size() == 1) return bytes.front() != 0;
      break;
    case TypeKind::int64:
      if (bytes.size() == 8) return number_in<std::int64_t>(bytes);
      [[fallthrough]];
    case TypeKind::int32:
    case TypeKind::date:
      if (bytes.size() == 4) return std::int64_t{number_in<std::int32_t>(bytes)};
      break;
    case TypeKind::time:
    case TypeKind::timestamp:
    case TypeKind::timestamptz:
      if (bytes.size() == 8) return number_in<std::int64_t>(bytes);
      break;
    case TypeKind::float64:
      if (bytes.size() == 8) return number_in<double>(bytes);
      [[fallthrough]];
    case TypeKind::float32:
      if (bytes.size() == 4) return double{number_in<float>(bytes)};
      break;
    case TypeKind::decimal:
      if (!bytes.empty() && bytes.size() <= sizeof(__int128)) return decode_decimal(bytes);
      break;
    case TypeKind::uuid:
      if (bytes.size() != uuid_bytes) break;
      [[fallthrough]];
    case TypeKind::string:
    case TypeKind::fixed:
    case TypeKind::binary:
      return std::string(bytes);
    case TypeKind::structure:
    case TypeKind::list:
    case TypeKind::map:
      break;
  }
  throw not_a_bound(ErrorKind::corrupt, type);
}

std::string lower_bound_of(const Type& type, const Literal& least) {
  if (is_real(type)) return real_bound(type, least, -infinity);
  if (is_bytes(type)) return as<std::string>(type, least).substr(0, bound_length_max);
  if (type.kind == TypeKind::string) return std::string(start_of(as<std::string>(type, least)).bytes);
  return encode_bound(type, least);
}

std::optional<std::string> upper_bound_of(const Type& type, const Literal& greatest) {
  if (is_real(type)) return real_bound(type, greatest, infinity);
  if (is_bytes(type)) return bytes_upper_bound(as<std::string>(type, greatest));
  if (type.kind == TypeKind::string) return text_upper_bound(as<std::string>(type, greatest));
  return encode_bound(type, greatest);
}

}  // namespace lochan::iceberg
