// PostgreSQL's types, by their fixed object ids, and its rules for mixing them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace lochan::dialect {

enum class Oid : std::uint16_t {
  foreign = 0,  // A type that PostgreSQL does not have.
  boolean = 16,
  bytea = 17,
  letter = 18,
  name = 19,
  int8 = 20,
  int2 = 21,
  int4 = 23,
  regproc = 24,
  text = 25,
  oid = 26,
  json = 114,
  float4 = 700,
  float8 = 701,
  unknown = 705,  // A literal or parameter, until it meets something.
  bpchar = 1042,
  varchar = 1043,
  date = 1082,
  time = 1083,
  timestamp = 1114,
  timestamptz = 1184,
  interval = 1186,
  numeric = 1700,
  regclass = 2205,
  regtype = 2206,
  record = 2249,
  any = 2276,
  nothing = 2278,
  trigger = 2279,
  uuid = 2950,
  jsonb = 3802,
  regnamespace = 4089,
};

enum class Category : char {
  array = 'A',
  boolean = 'B',
  moment = 'D',
  number = 'N',
  pseudo = 'P',
  string = 'S',
  span = 'T',
  other = 'U',
  internal = 'Z',
};

struct TypeEntry {
  Oid oid;
  std::uint32_t array_oid;
  std::string_view name, sql_name;
  int bytes;  // -1 if it varies.
  Category category;
  bool is_preferred = false;  // Within its category.
};

std::span<const TypeEntry> known_types();

struct Type {
  constexpr Type(Oid of = Oid::foreign, bool as_array = false) : base(of), is_array(as_array) {}  // NOLINT
  bool operator==(const Type&) const = default;

  static std::optional<Type> of_oid(std::int64_t oid);
  // Takes either of its names, followed by [] for an array.
  static std::optional<Type> named(std::string_view name);

  [[nodiscard]] const TypeEntry& entry() const;  // Of the base.
  [[nodiscard]] std::uint32_t oid() const;
  [[nodiscard]] std::string sql_name() const;
  [[nodiscard]] Category category() const { return is_array ? Category::array : entry().category; }
  [[nodiscard]] bool is_preferred() const { return !is_array && entry().is_preferred; }
  [[nodiscard]] bool is_integer() const { return *this == Oid::int2 || *this == Oid::int4 || *this == Oid::int8; }
  [[nodiscard]] bool is_id() const;  // oid, regclass and the like.
  [[nodiscard]] Type element() const { return base; }
  [[nodiscard]] Type array() const { return {base, true}; }

  Oid base;
  bool is_array;
};

bool casts_implicitly(Type from, Type to);
// The type of CASE, COALESCE, UNION and the like. Absent if PostgreSQL finds none.
std::optional<Type> common_type(std::span<const Type> types);
// The place of the overload that PostgreSQL would call. Absent if none fits, or if several fit equally well.
std::optional<std::size_t> choose_overload(std::span<const std::span<const Type>> overloads,
                                           std::span<const Type> given, bool is_operator);

}  // namespace lochan::dialect
