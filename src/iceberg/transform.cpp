#include "iceberg/transform.h"

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <format>
#include <limits>

#include "base/text.h"

namespace lochan::iceberg {
namespace {

using Kind = Transform::Kind;

constexpr auto names = std::to_array<std::string_view>(
    {"identity", "bucket", "truncate", "year", "month", "day", "hour", "void", "unknown"});
constexpr std::int64_t hour_microseconds = 3'600'000'000;

// MurmurHash3, in its 32-bit form for x86 with the seed 0.
std::uint32_t murmur(std::string_view bytes) {
  std::uint32_t hash = 0;
  for (std::size_t at = 0; at < bytes.size(); at += 4) {
    std::uint32_t word = 0;
    const bool is_whole = bytes.copy(reinterpret_cast<char*>(&word), 4, at) == 4;
    hash ^= std::rotl(word * 0xCC9E2D51U, 15) * 0x1B873593U;
    if (is_whole) hash = (std::rotl(hash, 13) * 5) + 0xE6546B64U;
  }
  hash ^= bytes.size();
  hash = (hash ^ (hash >> 16U)) * 0x85EBCA6BU;
  hash = (hash ^ (hash >> 13U)) * 0xC2B2AE35U;
  return hash ^ (hash >> 16U);
}

// An int hashes as a long does, so that widening a column moves no row.
std::uint32_t hash_of(const Type& type, const Literal& value) {
  if (const auto* bytes = std::get_if<std::string>(&value)) return murmur(*bytes);
  return murmur(encode_bound(type.kind == TypeKind::decimal ? type : Type{.kind = TypeKind::int64}, value));
}

template <typename Number>
Number remainder(Number value, Number divisor) {
  const Number rest = value % divisor;
  return rest < 0 ? rest + divisor : rest;
}

std::int64_t divided_down(std::int64_t value, std::int64_t divisor) {
  return (value / divisor) - (value % divisor < 0 ? 1 : 0);
}

Literal truncated(const Type& type, const Literal& value, int width) {
  if (const auto* unscaled = std::get_if<__int128>(&value)) return *unscaled - remainder<__int128>(*unscaled, width);
  if (const auto* number = std::get_if<std::int64_t>(&value)) {
    // Next to the least value it wraps round, as it does in other engines.
    const __int128 exact = *number - remainder<__int128>(*number, width);
    return type.kind == TypeKind::int32 ? static_cast<std::int32_t>(exact) : static_cast<std::int64_t>(exact);
  }
  const auto& bytes = std::get<std::string>(value);
  if (type.kind != TypeKind::string) return bytes.substr(0, width);
  const auto end =
      std::ranges::find_if(bytes, [&](unsigned char byte) { return (byte & 0xC0U) != 0x80 && width-- == 0; });
  return std::string(bytes.begin(), end);
}

// The calendar repeats every 400 years, which keeps any date within what <chrono> can hold.
std::int64_t months_since_1970(std::int64_t days) {
  constexpr std::int64_t era_days = 146'097;
  const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(remainder(days, era_days)))};
  const std::int64_t years = (divided_down(days, era_days) * 400) + static_cast<int>(date.year()) - 1970;
  return (years * 12) + static_cast<unsigned>(date.month()) - 1;
}

}  // namespace

Transform Transform::parse(std::string_view text) {
  const std::size_t bracket = std::min(text.find('['), text.size());
  const auto* name = std::ranges::find(names, to_lower(text.substr(0, bracket)));
  const Kind kind = name == names.end() ? Kind::unknown : static_cast<Kind>(name - names.begin());
  if (kind != Kind::bucket && kind != Kind::truncate) return {.kind = bracket == text.size() ? kind : Kind::unknown};
  if (bracket == text.size() || !text.ends_with(']')) return {.kind = Kind::unknown};
  const std::int64_t number = parse_integer(text.substr(bracket + 1, text.size() - bracket - 2)).value_or(0);
  if (number < 1 || !std::in_range<int>(number)) return {.kind = Kind::unknown};
  return {.kind = kind, .parameter = static_cast<int>(number)};
}

std::string Transform::text() const {
  const std::string_view name = names.at(std::to_underlying(kind));
  return parameter == 0 ? std::string(name) : std::format("{}[{}]", name, parameter);
}

bool Transform::suits(const Type& source) const {
  using enum TypeKind;
  const auto is_one_of = [&](std::initializer_list<TypeKind> kinds) {
    return std::ranges::contains(kinds, source.kind);
  };
  switch (kind) {
    case Kind::identity:
    case Kind::always_null:
      return !source.is_nested();
    case Kind::bucket:
      return !source.is_nested() && !is_one_of({boolean, float32, float64});
    case Kind::truncate:
      return is_one_of({int32, int64, decimal, string, binary});
    case Kind::year:
    case Kind::month:
    case Kind::day:
      return is_one_of({date, timestamp, timestamptz});
    case Kind::hour:
      return is_one_of({timestamp, timestamptz});
    case Kind::unknown:
      break;
  }
  return false;
}

Type Transform::result_type(const Type& source) const {
  if (kind == Kind::identity || kind == Kind::truncate || kind == Kind::always_null) return source;
  return {.kind = kind == Kind::day ? TypeKind::date : TypeKind::int32};
}

std::optional<Literal> Transform::apply(const Type& source, const Literal& value) const {
  if (kind >= Kind::always_null) return std::nullopt;
  if (kind == Kind::identity) return value;
  if (kind == Kind::truncate) return truncated(source, value, parameter);
  if (kind == Kind::bucket) return std::int64_t{hash_of(source, value) & 0x7FFFFFFFU} % parameter;
  const std::int64_t moment = std::get<std::int64_t>(value);
  if (kind == Kind::hour) return divided_down(moment, hour_microseconds);
  const std::int64_t days = source.kind == TypeKind::date ? moment : divided_down(moment, 24 * hour_microseconds);
  if (kind == Kind::day) return days;
  return divided_down(months_since_1970(days), kind == Kind::year ? 12 : 1);
}

}  // namespace lochan::iceberg
