#include "engine/postgres/binding/types.h"

#include <duckdb/common/type_visitor.hpp>
#include <format>

#include "base/text.h"
#include "dialect/translation.h"

namespace lochan::engine::pg {
namespace {

using TypeId = dd::LogicalTypeId;

constexpr std::string_view alias_start = "pg ", loose_alias = "pg numeric", marked_alias = "pg branch";
// A number that fits is held inside the string's header, after a byte for its scale. Any other is its text.
constexpr std::size_t packed_bytes = 12;
constexpr unsigned char spelled_mark = 0xFF;

constexpr auto plain_types = std::to_array<std::pair<Oid, TypeId>>({{Oid::int4, TypeId::INTEGER},
                                                                    {Oid::text, TypeId::VARCHAR},
                                                                    {Oid::int8, TypeId::BIGINT},
                                                                    {Oid::boolean, TypeId::BOOLEAN},
                                                                    {Oid::int2, TypeId::SMALLINT},
                                                                    {Oid::float4, TypeId::FLOAT},
                                                                    {Oid::float8, TypeId::DOUBLE},
                                                                    {Oid::date, TypeId::DATE},
                                                                    {Oid::time, TypeId::TIME},
                                                                    {Oid::timestamp, TypeId::TIMESTAMP},
                                                                    {Oid::timestamptz, TypeId::TIMESTAMP_TZ},
                                                                    {Oid::interval, TypeId::INTERVAL},
                                                                    {Oid::uuid, TypeId::UUID},
                                                                    {Oid::bytea, TypeId::BLOB}});

dd::LogicalType usual_part(const dd::LogicalType& type) {
  if (is_marked(type))
    return type.id() == TypeId::DECIMAL
               ? dd::LogicalType::DECIMAL(dd::DecimalType::GetWidth(type), dd::DecimalType::GetScale(type))
               : type.id();
  switch (type.id()) {
    case TypeId::TINYINT:
    case TypeId::UTINYINT:
      return TypeId::SMALLINT;
    case TypeId::USMALLINT:
      return TypeId::INTEGER;
    case TypeId::UINTEGER:
      return TypeId::BIGINT;
    case TypeId::UBIGINT:
    case TypeId::HUGEINT:
    case TypeId::UHUGEINT:
      return dd::LogicalType::DECIMAL(38, 0);
    case TypeId::TIMESTAMP_SEC:
    case TypeId::TIMESTAMP_MS:
    case TypeId::TIMESTAMP_NS:
      return TypeId::TIMESTAMP;
    case TypeId::ENUM:
      return TypeId::VARCHAR;
    case TypeId::ARRAY:
      return dd::LogicalType::LIST(dd::ArrayType::GetChildType(type));
    default:
      return type;
  }
}

}  // namespace

Type type_of(const dd::LogicalType& given) {
  const dd::LogicalType type = usual_part(given);
  if (type.IsJSONType()) return Oid::json;
  if (is_own(type))
    return is_loose(type) ? Oid::numeric : Type::named(type.GetAlias().substr(alias_start.size())).value_or(Type());
  if (type.id() == TypeId::DECIMAL) return Oid::numeric;
  if (type.id() == TypeId::SQLNULL) return Oid::unknown;
  if (type.id() == TypeId::TUPLE) return Oid::record;
  if (type.id() == TypeId::LIST) {
    const Type element = type_of(dd::ListType::GetChildType(type));
    return element.is_array || element == Oid::foreign || element == Oid::unknown ? Type() : element.array();
  }
  const auto* found = std::ranges::find(plain_types, type.id(), &std::pair<Oid, TypeId>::second);
  return found != plain_types.end() ? found->first : Oid::foreign;
}

dd::LogicalType engine_type(Type type) {
  if (type.is_array) return dd::LogicalType::LIST(engine_type(type.element()));
  if (type == Oid::json) return dd::LogicalType::JSON();
  if (type == Oid::numeric) return loose_type();
  const auto* found = std::ranges::find(plain_types, type.base, &std::pair<Oid, TypeId>::first);
  if (found != plain_types.end()) return found->second;
  return dd::LogicalType(type.is_id() ? TypeId::BIGINT : TypeId::VARCHAR)
      .WithAlias(std::format("{}{}", alias_start, type.entry().name));
}

Type wire_type(const dd::LogicalType& type) {
  const Type known = type_of(type);
  return known != Oid::foreign && known != Oid::unknown ? known : type.IsNested() ? Oid::json : Oid::text;
}

int type_modifier(const dd::LogicalType& type) {
  return type.id() == TypeId::DECIMAL ? (dd::DecimalType::GetWidth(type) << 16) + dd::DecimalType::GetScale(type) + 4
                                      : -1;
}

dd::LogicalType loose_type(std::optional<int> places) {
  const bool is_known = places && *places <= dialect::stored_places;
  return dd::LogicalType(TypeId::BLOB)
      .WithAlias(is_known ? std::format("{} {}", loose_alias, *places) : std::string(loose_alias));
}

bool is_loose(const dd::LogicalType& type) {
  return type.id() == TypeId::BLOB && type.GetAlias().starts_with(loose_alias);
}

std::optional<int> places_of(const dd::LogicalType& number) {
  if (number.id() == TypeId::DECIMAL) return dd::DecimalType::GetScale(number);
  return is_loose(number) ? parse_integer(trim(number.GetAlias().substr(loose_alias.size()))) : 0;
}

dd::string_t pack(dd::Vector& owner, const Numeric& number) {
  if (!number.is_finite() || number.scale >= spelled_mark || number.units.bit_count() > 87)
    return dd::StringVector::AddStringOrBlob(owner, static_cast<char>(spelled_mark) + number.text());
  const dialect::Wide bits = (*number.units.small() * 256) | number.scale;
  return {reinterpret_cast<const char*>(&bits), packed_bytes};
}

Numeric unpack(const dd::string_t& bytes) {
  const auto scale = static_cast<unsigned char>(bytes.GetData()[0]);
  if (scale == spelled_mark) return Numeric::parse({bytes.GetData() + 1, bytes.GetSize() - 1});
  dialect::Wide bits = 0;
  std::memcpy(reinterpret_cast<char*>(&bits) + sizeof(bits) - packed_bytes, bytes.GetPrefix(), packed_bytes);
  return {bits >> 40, scale};
}

dd::LogicalType marked(const dd::LogicalType& type) { return type.WithAlias(std::string(marked_alias)); }

bool is_marked(const dd::LogicalType& type) { return type.HasAlias() && type.GetAlias() == marked_alias; }

dd::LogicalType received_type() { return dd::LogicalType(TypeId::BLOB).WithAlias("pg received"); }

bool is_own(const dd::LogicalType& type) { return type.HasAlias() && type.GetAlias().starts_with(alias_start); }

dd::LogicalType plain_type(const dd::LogicalType& type, bool is_stored) {
  if (!dd::TypeVisitor::Contains(type, is_own)) return type;
  return dd::TypeVisitor::VisitReplace(type, [&](const dd::LogicalType& part) -> dd::LogicalType {
    if (!is_own(part) || is_marked(part)) return is_marked(part) ? usual_part(part) : part;
    if (!is_loose(part)) return type_of(part) == Oid::jsonb ? dd::LogicalType::JSON() : part.id();
    const auto places = places_of(part);
    return places || is_stored ? dd::LogicalType::DECIMAL(38, places.value_or(dialect::stored_places)) : TypeId::DOUBLE;
  });
}

dd::LogicalType usual_type(const dd::LogicalType& type) {
  const dd::LogicalType outer = usual_part(type);
  return outer.id() == TypeId::LIST ? dd::LogicalType::LIST(usual_part(dd::ListType::GetChildType(outer))) : outer;
}

dd::LogicalType common_number(std::span<const dd::LogicalType> types, bool keeps_places) {
  int whole = 0;
  int places = 0;
  bool is_fixed = true;
  for (const dd::LogicalType& type : types) {
    const auto own = places_of(type);
    if (!own) return loose_type();
    std::uint8_t width = 0;
    std::uint8_t scale = 0;
    is_fixed =
        is_fixed && type.GetDecimalProperties(width, scale) && (!keeps_places || own == places_of(types.front()));
    whole = std::max(whole, width - scale);
    places = std::max(places, *own);
  }
  return is_fixed && whole + places <= 38 ? dd::LogicalType::DECIMAL(std::max(whole + places, 1), places)
                                          : loose_type(places);
}

}  // namespace lochan::engine::pg
