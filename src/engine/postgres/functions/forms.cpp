// Casts, comparisons, conditions, and the marks that a translated statement puts on values.
#include "engine/postgres/functions/table.h"

namespace lochan::engine::pg {
namespace {

using How = dd::ExpressionType;

Formula operator_of(How how, const dd::LogicalType& type, Formulas operands) {
  auto made = dd::make_uniq<dd::BoundOperatorExpression>(how, type);
  made->GetChildrenMutable() = std::move(operands);
  return made;
}

// Where PostgreSQL finds no common type, the engine may.
void unify_somehow(Binder& binder, std::span<Formula> values) {
  if (binder.unify(values)) return;
  dd::LogicalType common = dd::LogicalType::SQLNULL;
  for (Formula& each : values) {
    if (type_of(each).base != Oid::record) each = binder.plain(std::move(each));
    common =
        dd::LogicalType::MaxLogicalType(binder.context, common, dd::ExpressionBinder::GetExpressionReturnType(*each));
  }
  for (Formula& each : values) each = binder.native_cast(std::move(each), dd::LogicalType::NormalizeType(common));
}

std::string constant_text(Binder& binder, const Formula& formula) {
  return binder.value_of(formula).value_or(dd::Value()).ToString();
}

Formula bind_explicit_cast(Binder& binder, Formulas& given) {
  const auto type = Type::named(constant_text(binder, given[1]));
  if (!type) Binder::fail_types("::", given);
  std::vector<int> modifiers;
  for (const Formula& each : given | std::views::drop(2))
    modifiers.push_back(
        static_cast<int>(dialect::parse_whole(constant_text(binder, each), "type modifier", INT32_MAX)));
  return binder.cast(std::move(given[0]), *type, modifiers);
}

Formula bind_case(Binder& binder, Formulas& given) {
  // PostgreSQL looks at ELSE first.
  Formulas results = formulas(std::move(given.back()));
  for (idx_t i = 1; i + 1 < given.size(); i += 2) results.push_back(std::move(given[i]));
  unify_somehow(binder, results);
  auto made = dd::make_uniq<dd::BoundCaseExpression>(results[0]->GetReturnType());
  for (idx_t i = 1; i < results.size(); ++i)
    made->CaseChecksMutable().push_back(
        {binder.cast(std::move(given[2 * (i - 1)]), Oid::boolean), std::move(results[i])});
  made->ElseMutable() = std::move(results[0]);
  return made;
}

Formula bind_in(Binder& binder, Formulas& given) {
  if (given.size() == 2) return binder.compare(How::COMPARE_EQUAL, std::move(given[0]), std::move(given[1]));
  // Only constants are brought to one type. Each column is compared on its own.
  const auto is_constant = [](const Formula& each) { return each->IsFoldable(); };
  if (type_of(given[0]) != Oid::unknown && !std::ranges::all_of(given | std::views::drop(1), is_constant)) {
    for (Formula& each : given | std::views::drop(1))
      each = type_of(each) == Oid::unknown ? binder.cast(std::move(each), type_of(given[0])) : std::move(each);
    return binder.let(std::move(given), [&](Formulas own) {
      auto any = dd::make_uniq<dd::BoundConjunctionExpression>(How::CONJUNCTION_OR);
      for (Formula& each : own | std::views::drop(1))
        any->GetChildrenMutable().push_back(binder.compare(How::COMPARE_EQUAL, own[0]->Copy(), std::move(each)));
      return any;
    });
  }
  if (!binder.unify(given, false)) unify_somehow(binder, given);
  for (Formula& each : given) each = binder.key_of(std::move(each));
  return operator_of(How::COMPARE_IN, dd::LogicalType::BOOLEAN, std::move(given));
}

// The arguments are the operator's name, its left operand, and an array.
Formula bind_quantified(Binder& binder, Formulas& given, bool wants_all) {
  const std::string name = constant_text(binder, given[0]);
  if (type_of(given[2]) == Oid::unknown) {
    given[1] = binder.typed(std::move(given[1]));
    given[2] = binder.cast(std::move(given[2]), type_of(given[1]).array());
  }
  if (type_of(given[1]) == Oid::unknown)
    given[1] = binder.cast(std::move(given[1]), type_of(given[2]).is_array ? type_of(given[2]).element() : Oid::text);
  // As IN, it lets the scan skip files.
  const auto array = name == "=" && !wants_all && type_of(given[2]).is_array && type_of(given[1]) != Oid::float4
                         ? binder.value_of(given[2])
                         : std::nullopt;
  if (array && !array->IsNull() && array->type().id() == dd::LogicalTypeId::LIST &&
      !dd::ListValue::GetChildren(*array).empty()) {
    Formulas choices = formulas(std::move(given[1]));
    for (const dd::Value& each : dd::ListValue::GetChildren(*array)) choices.push_back(constant(each));
    return bind_in(binder, choices);
  }
  Formula answers = binder.each(formulas(std::move(given[2]), std::move(given[1])), [&](Formulas own) {
    return binder.call(name, formulas(std::move(own[1]), std::move(own[0])));
  });
  return binder.apply(
      wants_all ? "all" : "any",
      [wants_all](const List<bool>& each) -> optional<bool> {
        if (std::ranges::contains(each, optional(!wants_all))) return !wants_all;
        return dialect::has_null(each) ? std::nullopt : optional(wants_all);
      },
      std::move(answers));
}

// Of equal values, the first is kept.
Formula bind_extreme(Binder& binder, Formulas& given, How beats) {
  unify_somehow(binder, given);
  const Type type = type_of(given[0]);
  const bool is_plain = !is_own(given[0]->GetReturnType()) && type != Oid::interval && !type.is_array &&
                        type != Oid::float4 && type != Oid::float8;
  if (is_plain) return binder.native(beats == How::COMPARE_LESSTHAN ? "least" : "greatest", std::move(given));
  Formula best = std::move(given[0]);
  for (Formula& next : given | std::views::drop(1)) {
    best = binder.let(formulas(std::move(best), std::move(next)), [&](Formulas own) {
      const dd::LogicalType held = own[0]->GetReturnType();
      return choice(binder.compare(beats, own[1]->Copy(), own[0]->Copy()), own[1]->Copy(),
                    operator_of(How::OPERATOR_COALESCE, held, formulas(own[0]->Copy(), own[1]->Copy())));
    });
  }
  return best;
}

// Its type is the one that the comparison gives its first argument.
Formula bind_nullif(Binder& binder, Formulas& given) {
  const Type first = type_of(given[0]);
  const Type second = type_of(given[1]);
  if (first == Oid::unknown)
    given[0] = binder.cast(std::move(given[0]), second == Oid::unknown || second == Oid::varchar ? Oid::text : second);
  if (second == Oid::unknown) given[1] = binder.cast(std::move(given[1]), type_of(given[0]));
  const bool is_real = second == Oid::float4 || second == Oid::float8;
  if (first.is_integer() && second == Oid::numeric) given[0] = binder.cast(std::move(given[0]), second);
  if ((first.is_integer() || first == Oid::numeric) && is_real)
    given[0] = binder.cast(std::move(given[0]), Oid::float8);
  if (first == Oid::time && second == Oid::interval) given[0] = binder.cast(std::move(given[0]), second);
  if (first == Oid::varchar || (first == Oid::bpchar && second == Oid::text))
    given[0] = binder.cast(std::move(given[0]), second == Oid::bpchar ? Oid::bpchar : Oid::text);
  return binder.let(std::move(given), [&](Formulas own) {
    return choice(binder.compare(How::COMPARE_EQUAL, own[0]->Copy(), std::move(own[1])),
                  constant(dd::Value(own[0]->GetReturnType())), own[0]->Copy());
  });
}

// See combine_types. A mark hides its column from the scan, so only those get one that the engine would mix wrongly.
Formula with_mark(Binder& binder, Formula value, bool marks_numbers) {
  const Type type = type_of(value);
  if (type == Oid::unknown) {
    const dd::Value text = binder.value_of(value).value_or(dd::Value());
    const bool is_open =
        text.IsNull() || (binder.client.given.only_describes && text.ToString().starts_with(dialect::parameter_mark));
    return constant(is_open ? dd::Value(marked(dd::LogicalType::VARCHAR))
                            : text.WithType(marked(dd::LogicalType::VARCHAR)));
  }
  if (is_own(value->GetReturnType())) return value;
  const bool is_local = (type == Oid::date || type == Oid::timestamp) && !binder.client.formats.zone.is_utc();
  if (!is_local && !(type == Oid::numeric && marks_numbers)) return value;
  value = binder.usual(std::move(value));
  const dd::LogicalType held = marked(value->GetReturnType());
  return binder.native_cast(std::move(value), held);
}

// For what was written as a bare name.
bool is_table_row(const Formula& value) {
  return value->GetExpressionClass() == dd::ExpressionClass::BOUND_FUNCTION &&
         value->Cast<dd::BoundFunctionExpression>().Function().GetName() == "struct_pack";
}

// A join's condition is bound first, and tells the type of the one column that it makes of two.
void add_using(Functions& all) {
  all.form("using", 3, [](Binder& binder, Formulas& given) {
    const std::array types{type_of(given[0]), type_of(given[1])};
    const Type common = dialect::common_type(types).value_or(Oid::foreign);
    if (common != Oid::foreign && common.base != Oid::record) {
      // A query groups by the column as it was, so the cast must keep its values apart.
      const bool may_round =
          (common == Oid::float4 || common == Oid::float8) && std::ranges::any_of(types, [&](Type each) {
            return each == Oid::numeric || each == Oid::int8 || (each == Oid::int4 && common == Oid::float4);
          });
      if (may_round)
        dialect::refuse(std::format("Joining {} to {} by USING", types[0].sql_name(), types[1].sql_name()), "Use ON.");
      binder.client.merged_types[constant_text(binder, given[2])] = common;
    }
    return binder.compare(How::COMPARE_EQUAL, std::move(given[0]), std::move(given[1]));
  });
  all.form("merged", 2, [](Binder& binder, Formulas& given) {
    const auto type = binder.client.merged_types.find(constant_text(binder, given[1]));
    const bool stays = type == binder.client.merged_types.end() || type->second == type_of(given[0]);
    return stays ? std::move(given[0]) : binder.cast(std::move(given[0]), type->second);
  });
}

void add_marks(Functions& all) {
  all.form("plain", 1, [](Binder& binder, Formulas& given) {
    // A parameter that nothing gives a type is a text.
    return type_of(given[0]) == Oid::unknown && binder.client.given.only_describes &&
                   constant_text(binder, given[0]).starts_with(dialect::parameter_mark)
               ? constant(dd::Value())
               : binder.plain(std::move(given[0]));
  });
  // As text, jsonb would compare by its spelling, and || would make it invalid.
  all.form("stored", 1, [](Binder& binder, Formulas& given) {
    if (type_of(given[0]).base == Oid::jsonb)
      dialect::refuse("A jsonb column", "Cast it to json, and back to jsonb where you use it.");
    return binder.plain(std::move(given[0]), true);
  });
  all.form("typed", 1, [](Binder& binder, Formulas& given) { return binder.typed(std::move(given[0])); });
  all.form("assign", 2, [](Binder& binder, Formulas& given) {
    return binder.assign(std::move(given[0]), given[1]->GetReturnType());
  });
  all.form("branch", 1, [](Binder& binder, Formulas& given) {
    Formula value = with_mark(binder, std::move(given[0]), true);
    // In VALUES, the engine would take a bare constant for a literal of its own, with no fixed type.
    const dd::LogicalType type = value->GetReturnType();
    return value->GetExpressionClass() == dd::ExpressionClass::BOUND_CONSTANT
               ? operator_of(How::OPERATOR_COALESCE, type, formulas(std::move(value)))
               : std::move(value);
  });
  // The engine makes a struct of a table's row, which would be sent as JSON.
  all.form("column", 1, [](Binder&, Formulas& given) {
    if (is_table_row(given[0])) dialect::refuse("A whole row as one column", "Use to_json, or ROW with its columns.");
    return std::move(given[0]);
  });
  // It is NULL if all its columns are, as on the missing side of a join. For IS NOT NULL, one is enough.
  for (const auto& [name, how] : {std::pair("whole+row", How::CONJUNCTION_AND), {"full+row", How::CONJUNCTION_OR}}) {
    all.form(name, 1, [how](Binder&, Formulas& given) {
      if (!is_table_row(given[0])) return std::move(given[0]);
      auto is_missing = dd::make_uniq<dd::BoundConjunctionExpression>(how);
      const Formulas& columns = given[0]->Cast<dd::BoundFunctionExpression>().GetChildren();
      is_missing->GetChildrenMutable().push_back(constant(dd::Value::BOOLEAN(how == How::CONJUNCTION_AND)));
      for (const Formula& column : columns) is_missing->GetChildrenMutable().push_back(is_null(column->Copy()));
      Formula none = constant(dd::Value(given[0]->GetReturnType()));
      return choice(std::move(is_missing), std::move(none), std::move(given[0]));
    });
  }
  // The first branch sets the type, and later rounds may have more decimals.
  all.form("recursive+branch", 1, [](Binder& binder, Formulas& given) {
    return type_of(given[0]) == Oid::numeric ? binder.convert(std::move(given[0]), loose_type())
                                             : binder.usual(std::move(given[0]));
  });
  all.form("operand", 1, [](Binder& binder, Formulas& given) {
    return type_of(given[0]) == Oid::float4 ? binder.cast(std::move(given[0]), Oid::float8)
                                            : with_mark(binder, std::move(given[0]), false);
  });
  all.form("like", 2,
           [](Binder& binder, Formulas& given) { return unify_somehow(binder, given), std::move(given[0]); });
  all.form("count+of+rows", 1,
           [](Binder& binder, Formulas& given) { return binder.cast(std::move(given[0]), Oid::int8); });
}

}  // namespace

void add_forms(Functions& all) {
  add_marks(all);
  add_using(all);
  all.form("::", 2, bind_explicit_cast);
  for (const char* name : {"bool", "int2", "int4", "int8", "float4", "float8", "text", "name", "date", "timestamptz",
                           "oid", "regclass", "uuid", "json", "jsonb"}) {
    all.form(name, 1, [type = *Type::named(name)](Binder& binder, Formulas& given) {
      return given.size() == 1 ? binder.cast(std::move(given[0]), type) : nullptr;
    });
  }
  all.mark("regclass", [](Function& function) { function.reads_catalog = true; });
  for (const auto& [name, how] : {std::pair("=", How::COMPARE_EQUAL),
                                  {"<>", How::COMPARE_NOTEQUAL},
                                  {"<", How::COMPARE_LESSTHAN},
                                  {">", How::COMPARE_GREATERTHAN},
                                  {"<=", How::COMPARE_LESSTHANOREQUALTO},
                                  {">=", How::COMPARE_GREATERTHANOREQUALTO},
                                  {"is+not+distinct+from", How::COMPARE_NOT_DISTINCT_FROM}})
    all.form(name, 2, [how](Binder& binder, Formulas& given) {
      return binder.compare(how, std::move(given[0]), std::move(given[1]));
    });
  all.form("case", 3, bind_case);
  all.form("in", 2, bind_in);
  all.form("any", 3, [](Binder& binder, Formulas& given) { return bind_quantified(binder, given, false); });
  all.form("all", 3, [](Binder& binder, Formulas& given) { return bind_quantified(binder, given, true); });
  all.form("coalesce", 1, [](Binder& binder, Formulas& given) {
    unify_somehow(binder, given);
    const dd::LogicalType type = given[0]->GetReturnType();
    return operator_of(How::OPERATOR_COALESCE, type, std::move(given));
  });
  all.form("nullif", 2, bind_nullif);
  all.form("least", 1,
           [](Binder& binder, Formulas& given) { return bind_extreme(binder, given, How::COMPARE_LESSTHAN); });
  all.form("greatest", 1,
           [](Binder& binder, Formulas& given) { return bind_extreme(binder, given, How::COMPARE_GREATERTHAN); });
  for (const bool counts_nulls : {true, false}) {
    all.form(counts_nulls ? "num_nulls" : "num_nonnulls", 1, [counts_nulls](Binder& binder, Formulas& given) {
      for (Formula& each : given) each = is_null(std::move(each));
      return binder.apply(
          counts_nulls ? "nulls" : "values",
          [=](const List<bool>& marks) {
            return static_cast<std::int32_t>(std::ranges::count(marks, optional(counts_nulls)));
          },
          binder.native("list_value", std::move(given)));
    });
  }
  // Of a row, the fields are named f1, f2 and so on.
  all.form(".", 2, [](Binder& binder, Formulas& given) {
    const auto place =
        type_of(given[0]) == Oid::record ? parse_integer(constant_text(binder, given[1]).substr(1)) : std::nullopt;
    return place
               ? binder.native("struct_extract_at", formulas(std::move(given[0]), constant(dd::Value::BIGINT(*place))))
               : binder.native("struct_extract", std::move(given));
  });
}

}  // namespace lochan::engine::pg
