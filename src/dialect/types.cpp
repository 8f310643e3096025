#include "dialect/types.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <vector>

namespace lochan::dialect {
namespace {

constexpr auto type_entries = std::to_array<TypeEntry>({
    {Oid::int4, 1007, "int4", "integer", 4, Category::number},
    {Oid::text, 1009, "text", "text", -1, Category::string, true},
    {Oid::numeric, 1231, "numeric", "numeric", -1, Category::number},
    {Oid::int8, 1016, "int8", "bigint", 8, Category::number},
    {Oid::float8, 1022, "float8", "double precision", 8, Category::number, true},
    {Oid::boolean, 1000, "bool", "boolean", 1, Category::boolean, true},
    {Oid::int2, 1005, "int2", "smallint", 2, Category::number},
    {Oid::float4, 1021, "float4", "real", 4, Category::number},
    {Oid::date, 1182, "date", "date", 4, Category::moment},
    {Oid::time, 1183, "time", "time without time zone", 8, Category::moment},
    {Oid::timestamp, 1115, "timestamp", "timestamp without time zone", 8, Category::moment},
    {Oid::timestamptz, 1185, "timestamptz", "timestamp with time zone", 8, Category::moment, true},
    {Oid::interval, 1187, "interval", "interval", 16, Category::span, true},
    {Oid::bytea, 1001, "bytea", "bytea", -1, Category::other},
    {Oid::uuid, 2951, "uuid", "uuid", 16, Category::other},
    {Oid::json, 199, "json", "json", -1, Category::other},
    {Oid::jsonb, 3807, "jsonb", "jsonb", -1, Category::other},
    {Oid::varchar, 1015, "varchar", "character varying", -1, Category::string},
    {Oid::bpchar, 1014, "bpchar", "character", -1, Category::string},
    {Oid::name, 1003, "name", "name", 64, Category::string},
    {Oid::letter, 1002, "char", "\"char\"", 1, Category::internal},
    {Oid::oid, 1028, "oid", "oid", 4, Category::number, true},
    {Oid::regclass, 2210, "regclass", "regclass", 4, Category::number},
    {Oid::regtype, 2211, "regtype", "regtype", 4, Category::number},
    {Oid::regproc, 1008, "regproc", "regproc", 4, Category::number},
    {Oid::regnamespace, 4090, "regnamespace", "regnamespace", 4, Category::number},
    {Oid::record, 2287, "record", "record", -1, Category::pseudo},
    {Oid::nothing, 0, "void", "void", 4, Category::pseudo},
    {Oid::trigger, 0, "trigger", "trigger", 4, Category::pseudo},
});

constexpr TypeEntry no_entry{Oid::unknown, 0, "unknown", "unknown", -2, Category::pseudo};

using Overloads = std::span<const std::span<const Type>>;
using Places = std::vector<std::size_t>;

bool accepts(Type wanted, Type given) {
  if (wanted.base == Oid::any) return !wanted.is_array || given.is_array || given == Oid::unknown;
  return casts_implicitly(given, wanted);
}

bool accepts_all(std::span<const Type> wanted, std::span<const Type> given) {
  return std::ranges::equal(wanted, given, accepts);
}

template <typename Score>
void keep_best(Places& places, const Score& score) {
  if (places.size() < 2) return;
  const auto best = std::ranges::max(places | std::views::transform(score));
  std::erase_if(places, [&](std::size_t place) { return score(place) < best; });
}

// An unknown argument goes to a string if any overload takes one, and otherwise to the one category that all take.
void settle_unknowns(Overloads overloads, std::span<const Type> given, Places& places) {
  std::vector<bool> is_out(overloads.size());
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (given[i] != Oid::unknown) continue;
    const auto category_of = [&](std::size_t place) { return overloads[place][i].category(); };
    const bool takes_string = std::ranges::contains(places, Category::string, category_of);
    const Category chosen = takes_string ? Category::string : category_of(places.front());
    const auto is_chosen = [&](std::size_t place) { return category_of(place) == chosen; };
    if (!takes_string && !std::ranges::all_of(places, is_chosen)) return;
    const auto is_best = [&](std::size_t place) { return is_chosen(place) && overloads[place][i].is_preferred(); };
    const bool has_best = std::ranges::any_of(places, is_best);
    for (const std::size_t place : places)
      is_out[place] = is_out[place] || (has_best ? !is_best(place) : !is_chosen(place));
  }
  keep_best(places, [&](std::size_t place) { return !is_out[place]; });
}

// The given types, with the one known type in the place of each unknown.
std::optional<std::vector<Type>> all_alike(std::span<const Type> given) {
  const auto known = std::ranges::find_if(given, [](Type type) { return type != Oid::unknown; });
  if (known == given.end() || !std::ranges::all_of(given, [&](Type t) { return t == *known || t == Oid::unknown; }))
    return std::nullopt;
  return std::vector(given.size(), *known);
}

}  // namespace

std::span<const TypeEntry> known_types() { return type_entries; }

std::optional<Type> Type::of_oid(std::int64_t oid) {
  for (const TypeEntry& each : type_entries) {
    if (std::to_underlying(each.oid) == oid || (each.array_oid == oid && oid != 0))
      return Type(each.oid, each.array_oid == oid);
  }
  return std::nullopt;
}

std::optional<Type> Type::named(std::string_view name) {
  const bool is_array = name.ends_with("[]") || name.starts_with('_');
  if (is_array) name = name.ends_with("[]") ? name.substr(0, name.size() - 2) : name.substr(1);
  for (const TypeEntry& each : type_entries) {
    if (each.name == name || each.sql_name == name) return Type(each.oid, is_array);
  }
  return std::nullopt;
}

const TypeEntry& Type::entry() const {
  const auto* found = std::ranges::find(type_entries, base, &TypeEntry::oid);
  return found != type_entries.end() ? *found : no_entry;
}

std::uint32_t Type::oid() const { return is_array ? entry().array_oid : std::to_underlying(base); }

std::string Type::sql_name() const { return std::string(entry().sql_name) + (is_array ? "[]" : ""); }

bool Type::is_id() const {
  return !is_array && (base == Oid::oid || base == Oid::regclass || base == Oid::regtype || base == Oid::regproc ||
                       base == Oid::regnamespace);
}

bool casts_implicitly(Type from, Type to) {
  if (from == to || from == Oid::unknown) return true;
  if (from.is_array || to.is_array) return from.is_array == to.is_array && casts_implicitly(from.base, to.base);
  const auto climbs = [&](std::initializer_list<Oid> ladder) {
    return std::ranges::find(std::ranges::find(ladder, from.base), ladder.end(), to.base) != ladder.end();
  };
  if (to.is_id()) {
    return from.is_integer() || (from.is_id() && (from == Oid::oid || to == Oid::oid)) ||
           (to == Oid::regclass && (from == Oid::text || from == Oid::varchar));
  }
  if (from == Oid::name || from == Oid::letter) return to == Oid::text;
  return (from.category() == Category::string && to.category() == Category::string) ||
         climbs({Oid::int2, Oid::int4, Oid::int8, Oid::numeric, Oid::float4, Oid::float8}) ||
         climbs({Oid::date, Oid::timestamp, Oid::timestamptz}) || climbs({Oid::time, Oid::interval});
}

std::optional<Type> common_type(std::span<const Type> types) {
  Type chosen = Oid::unknown;
  for (const Type each : types) {
    if (each == Oid::unknown || each == chosen) continue;
    if (chosen != Oid::unknown && each.category() != chosen.category()) return std::nullopt;
    if (chosen == Oid::unknown ||
        (!chosen.is_preferred() && casts_implicitly(chosen, each) && !casts_implicitly(each, chosen)))
      chosen = each;
  }
  if (!std::ranges::all_of(types, [&](Type each) { return casts_implicitly(each, chosen); })) return std::nullopt;
  return chosen == Oid::unknown ? Oid::text : chosen;
}

// The steps are those of the chapter "Type Conversion" in PostgreSQL's manual.
std::optional<std::size_t> choose_overload(Overloads overloads, std::span<const Type> given, bool is_operator) {
  const auto alike = all_alike(given);
  Places places;
  for (std::size_t place = 0; place < overloads.size(); ++place) {
    if (std::ranges::equal(overloads[place], is_operator && alike ? *alike : given)) return place;
    if (accepts_all(overloads[place], given)) places.push_back(place);
  }
  const auto matches = [&](bool counts_preferred) {
    return [&, counts_preferred](std::size_t place) {
      int count = 0;
      for (const auto& [wanted, type] : std::views::zip(overloads[place], given))
        count += wanted == type || (counts_preferred && wanted.is_preferred() && wanted.category() == type.category());
      return count;
    };
  };
  keep_best(places, matches(false));
  keep_best(places, matches(true));
  if (places.size() > 1) settle_unknowns(overloads, given, places);
  if (places.size() > 1 && alike)
    std::erase_if(places, [&](std::size_t place) { return !accepts_all(overloads[place], *alike); });
  return places.size() == 1 ? std::optional(places.front()) : std::nullopt;
}

}  // namespace lochan::dialect
