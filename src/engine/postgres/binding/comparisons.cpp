#include "engine/postgres/binding/binder.h"

namespace lochan::engine::pg {
namespace {

// PostgreSQL has operators between some types whose common type would be another.
optional<Type> compared_as(Type left, Type right) {
  // PostgreSQL would refuse these, and their texts may differ where their values do not.
  const auto is_json = [](Type type) { return type == Oid::json || type == Oid::jsonb; };
  if (is_json(left) || is_json(right)) return Oid::jsonb;
  if (left == Oid::unknown || right == Oid::unknown || left == right) return std::nullopt;
  const auto is_either = [&](Type type) { return left == type || right == type; };
  if (left.is_id() || right.is_id())
    return left.category() == right.category() ? optional<Type>(Oid::oid) : std::nullopt;
  if (left.category() != right.category()) return is_either(Oid::letter) ? optional<Type>(Oid::text) : std::nullopt;
  if (is_either(Oid::float4)) return Oid::float8;
  if (left.category() != dialect::Category::string) return std::nullopt;
  return is_either(Oid::bpchar) && is_either(Oid::varchar) ? Oid::bpchar : Oid::text;
}

}  // namespace

Formula Binder::key_of(Formula value) {
  const Type type = type_of(value);
  if (is_loose(value->GetReturnType()))
    return apply("key", [](const Numeric& number) { return NewBytes{number.sort_key()}; }, std::move(value));
  if (type == Oid::jsonb)
    return apply(
        "key", [](const JsonbIn& json) { return NewBytes{json.raw == "[]" ? "" : json.sort_key()}; }, std::move(value));
  if (type == Oid::bpchar || type == Oid::varchar || type == Oid::name) return cast(std::move(value), Oid::text);
  const dd::LogicalType held = value->GetReturnType();
  dd::ExpressionBinder::PushCollation(context, value, held);
  return value;
}

Formula Binder::compare(dd::ExpressionType how, Formula left, Formula right) {
  Formulas both = formulas(std::move(left), std::move(right));
  const auto type = compared_as(type_of(both[0]), type_of(both[1]));
  for (Formula& each : both) each = type ? cast(std::move(each), *type) : std::move(each);
  for (idx_t side = 0; side < 2; ++side) {
    Formula& own = both[side];
    const Formula& other = both[1 - side];
    // These two change the constant and leave the column as it is, so that its scan can skip files.
    const bool is_local = type_of(other) == Oid::timestamp || type_of(other) == Oid::date;
    if (type_of(own) == Oid::timestamptz && is_local && client.formats.zone.is_fixed() && own->IsFoldable())
      own = cast(std::move(own), Oid::timestamp);
    if (other->GetReturnType().id() != dd::LogicalTypeId::DECIMAL || other->IsFoldable() || !own->IsFoldable())
      continue;
    if (type_of(own) == Oid::unknown) own = cast(std::move(own), Oid::numeric);
    if (type_of(own) != Oid::numeric && !type_of(own).is_integer()) continue;
    Formula fitted = convert(own->Copy(), usual_type(other->GetReturnType()));
    const auto is_same = value_of(compare(dd::ExpressionType::COMPARE_EQUAL, own->Copy(), fitted->Copy()));
    if (is_same && !is_same->IsNull() && is_same->GetValue<bool>()) own = std::move(fitted);
  }
  if (!unify(both, false)) {
    // Rows keep our types, whose keys the engine finds by itself.
    for (Formula& each : both) each = type_of(each).base == Oid::record ? std::move(each) : plain(std::move(each));
    const dd::LogicalType common =
        dd::BoundComparisonExpression::BindComparison(context, dd::ExpressionBinder::GetExpressionReturnType(*both[0]),
                                                      dd::ExpressionBinder::GetExpressionReturnType(*both[1]), how);
    for (Formula& each : both) each = native_cast(std::move(each), common);
  }
  // One side's COLLATE holds for both.
  const auto collated = std::ranges::find_if(
      both, [](const Formula& each) { return !dd::StringType::GetCollation(each->GetReturnType()).empty(); });
  const dd::LogicalType shared = (collated != both.end() ? *collated : both[0])->GetReturnType();
  for (Formula& each : both) {
    if (collated != both.end()) each->SetReturnType(shared);
    each = key_of(std::move(each));
  }
  return dd::BoundComparisonExpression::Create(how, std::move(both[0]), std::move(both[1]));
}

}  // namespace lochan::engine::pg
