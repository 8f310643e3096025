#include <duckdb/execution/expression_executor.hpp>

#include "dialect/translation.h"
#include "dialect/values/binary.h"
#include "dialect/values/characters.h"
#include "engine/postgres/binding/binder.h"
#include "engine/postgres/binding/conversions.h"

namespace lochan::engine::pg {
namespace {

using dialect::Category;

bool is_textual(Type type) { return type.category() == Category::string || type == Oid::letter; }
bool is_exact(Type type) { return type.is_integer() || type == Oid::numeric; }

// The narrowest DECIMAL for it, if there is one.
dd::Value number_value(const Numeric& number) {
  const int width = std::max(static_cast<int>(number.units.digits().size()), number.scale + 1);
  dd::Vector held(number.is_finite() && width < 38 ? dd::LogicalType::DECIMAL(width, number.scale) : loose_type(), 1);
  Writer<Numeric>::set(held, 0, number);
  dd::FlatVector::SetSize(held, 1);
  return held.GetValue(0);
}

// An integer constant takes only the digits that it has.
dd::LogicalType narrowest_type(const Formula& number) {
  const bool is_constant =
      number->GetExpressionClass() == dd::ExpressionClass::BOUND_CONSTANT && type_of(number).is_integer();
  const dd::Value* value = is_constant ? &number->Cast<dd::BoundConstantExpression>().GetValue() : nullptr;
  return value != nullptr && !value->IsNull() ? number_value({value->GetValue<std::int64_t>()}).type()
                                              : number->GetReturnType();
}

bool is_null_constant(const Formula& formula) {
  return formula->GetExpressionClass() == dd::ExpressionClass::BOUND_CONSTANT &&
         formula->Cast<dd::BoundConstantExpression>().GetValue().IsNull();
}

Formula fields_of(Binder& binder, Formula record, Formula (Binder::*form)(Formula),
                  const std::function<Formula(Formula)>& joined) {
  return binder.let(formulas(std::move(record)), [&](Formulas own) {
    Formulas fields;
    for (idx_t place = 1; place <= dd::StructType::GetChildCount(own[0]->GetReturnType()); ++place)
      fields.push_back((binder.*form)(
          binder.native("struct_extract_at",
                        formulas(own[0]->Copy(), constant(dd::Value::BIGINT(static_cast<std::int64_t>(place)))))));
    Formula whole = joined(binder.native("list_value", std::move(fields)));
    Formula none = constant(dd::Value(whole->GetReturnType()));
    return choice(is_null(std::move(own[0])), std::move(none), std::move(whole));
  });
}

}  // namespace

Formula Binder::literal(const dd::Value& given, Type type) {
  const Text text = given.IsNull() ? Text() : Text(dd::StringValue::Get(given));
  const bool is_parameter = client.given.only_describes && text.starts_with(dialect::parameter_mark);
  if (const auto place = is_parameter ? parse_integer(text.substr(dialect::parameter_mark.size())) : std::nullopt;
      place > 0 && *place <= std::ssize(client.parameter_oids) && client.parameter_oids[*place - 1] == 0)
    client.parameter_oids[*place - 1] = type.oid();
  if (given.IsNull() || is_parameter)
    return constant(dd::Value(type == Oid::numeric ? dd::LogicalType::DECIMAL(1, 0) : engine_type(type)));
  if (type == Oid::text) return constant(given);
  if (type == Oid::numeric) return constant(number_value(Numeric::parse(text)));
  if (type.element().category() == Category::moment && dialect::names_present(text))
    session_of(context).note_variation("'now'");
  return constant(dd::ExpressionExecutor::EvaluateScalar(context, *cast(constant(given), type), true));
}

Formula Binder::typed(Formula value) {
  return type_of(value) == Oid::unknown ? cast(std::move(value), Oid::text) : std::move(value);
}

Formula Binder::cast(Formula value, Type type) {
  const Type from = type_of(value);
  if (type.element().category() == Category::pseudo)
    return from == type ? std::move(value) : (dialect::refuse("A cast to " + type.sql_name()), nullptr);
  // Such as error(), which must not be dropped for having no type.
  if (from == Oid::unknown && !value->IsFoldable()) return native_cast(std::move(value), engine_type(type));
  if (from == Oid::unknown) return literal(value_of(value).value_or(dd::Value()), type);
  value = usual(std::move(value));
  if (from == type) return value;
  const auto by = [&](const Kernel& conversion) {
    return call_kernel(context, conversion, formulas(std::move(value)));
  };
  if (type.is_array) {
    if (is_textual(from)) value = apply("array", dialect::parse_array, std::move(value));
    if (value->GetReturnType().id() == dd::LogicalTypeId::LIST && from == Oid::foreign &&
        dd::ListType::GetChildType(value->GetReturnType()).IsNested())
      dialect::refuse("An array of several dimensions");
    return each(std::move(value), [&](Formula element) { return cast(std::move(element), type.element()); });
  }
  if (is_textual(type)) {
    // Only a cast drops the padding of a char, or spells a truth value out.
    value = from == Oid::boolean  ? native_cast(std::move(value), dd::LogicalType::VARCHAR)
            : from == Oid::bpchar ? native("rtrim", formulas(text_of(std::move(value)), constant(dd::Value(" "))))
                                  : text_of(std::move(value));
    return type == Oid::name || type == Oid::letter ? by(*find_conversion(Oid::text, type))
                                                    : native_cast(std::move(value), engine_type(type));
  }
  if (from == Oid::foreign && (type == Oid::json || type == Oid::jsonb))
    return cast(native_cast(plain(std::move(value)), dd::LogicalType::JSON()), type);
  if (from == Oid::letter && type.is_integer()) return native("ascii", formulas(text_of(std::move(value))));
  if (is_textual(from) || from == Oid::foreign) {
    value = text_of(std::move(value));
    return by(*find_conversion(Oid::text, type));
  }
  if (const Kernel* conversion = from.is_array ? nullptr : find_conversion(from, type)) return by(*conversion);
  if (from == Oid::jsonb && type.category() == Category::number)
    return cast(cast(std::move(value), Oid::numeric), type);
  if (from == Oid::float4 && type.is_integer()) return cast(cast(std::move(value), Oid::float8), type);
  if (from.is_integer() && type.is_id())
    value = native("&", formulas(cast(std::move(value), Oid::int8), constant(dd::Value::BIGINT(UINT32_MAX))));
  if (type == Oid::numeric) {
    std::uint8_t width = 38;
    std::uint8_t scale = 0;
    narrowest_type(value).GetDecimalProperties(width, scale);
    return native_cast(std::move(value), dd::LogicalType::DECIMAL(width, 0));
  }
  if (from == Oid::bytea || type == Oid::bytea)
    dialect::refuse(std::format("A cast from {} to {}", from.sql_name(), type.sql_name()));
  return native_cast(plain(std::move(value)), engine_type(type));
}

Formula Binder::cast(Formula value, Type type, std::span<const int> modifiers) {
  if (modifiers.empty()) return cast(std::move(value), type);
  if (type.is_array)
    return each(cast(std::move(value), type),
                [&](Formula element) { return cast(std::move(element), type.element(), modifiers); });
  const int first = modifiers[0];
  const int second = modifiers.size() > 1 ? modifiers[1] : 0;
  const std::string name = std::format("fit {} {} {}", first, second, modifiers.back());
  if (type == Oid::interval) {
    dialect::IntervalFields fields{.places = first};
    if (modifiers.size() == 3)
      fields = {first, static_cast<dialect::Unit>(second), static_cast<dialect::Unit>(modifiers[2])};
    if (const auto text = type_of(value) == Oid::unknown ? value_of(value) : std::nullopt;
        text && !client.given.only_describes)
      return apply(name, [=](Text each) { return dialect::parse_interval(each, fields); }, std::move(value));
    return apply(name, [=](Interval span) { return dialect::fitted(span, fields); }, std::move(value));
  }
  if (type == Oid::numeric) {
    if (first < 1 || first > 1000 || std::abs(second) > 1000) dialect::fail("A numeric has a precision of 1 to 1,000.");
    Kernel fit = kernel(name, [=](const Numeric& number) { return number.fitted(first, second); });
    const int width = std::max(first - std::min(second, 0), second);
    fit.result = width <= 38 ? dd::LogicalType::DECIMAL(width, std::max(second, 0)) : loose_type(std::max(second, 0));
    return apply(std::move(fit), formulas(std::move(value)));
  }
  if (type == Oid::time)
    return apply(
        name, [=](TimeOfDay time) { return TimeOfDay{dialect::rounded_micros(time.micros, first)}; }, std::move(value));
  if (type == Oid::timestamp)
    return apply(name, [=](Timestamp moment) { return dialect::rounded(moment, first); }, std::move(value));
  if (type == Oid::timestamptz)
    return apply(
        name, [=](Instant instant) { return Instant{dialect::rounded(instant.utc, first)}; }, std::move(value));
  if (type == Oid::bpchar)
    return apply(
        name, [=](Padded text) { return As<Oid::bpchar, std::string>{dialect::padded(text, first, " ", false)}; },
        std::move(value));
  if (type != Oid::varchar) dialect::fail(std::format("The type {} takes no modifier.", type.sql_name()));
  using Varying = As<Oid::varchar, Text>;
  return apply(
      name, [=](Varying text) { return Varying{text.substr(0, dialect::offset_of_character(text, first))}; },
      std::move(value));
}

Formula Binder::convert(Formula value, const dd::LogicalType& type) {
  if (value->GetReturnType() == type) return value;
  const Type wanted = type_of(type);
  if (wanted == Oid::foreign || wanted.base == Oid::record) return native_cast(std::move(value), type);
  value = cast(std::move(value), wanted);
  if (wanted.is_array)
    return each(std::move(value),
                [&](Formula element) { return convert(std::move(element), dd::ListType::GetChildType(type)); });
  const dd::LogicalType from = value->GetReturnType();
  if (from == type || wanted != Oid::numeric || (!is_loose(from) && !is_loose(type)))
    return native_cast(std::move(value), type);
  Kernel same = kernel("cast", [](const Numeric& number) { return number; });
  same.result = is_loose(type) ? type : usual_type(type);
  return native_cast(call_kernel(context, std::move(same), formulas(std::move(value))), type);
}

Formula Binder::assign(Formula value, const dd::LogicalType& type) {
  if (value->GetReturnType() == received_type()) return receive(std::move(value), type);
  const Type wanted = type_of(type);
  // A nested column is shown as JSON, and so must take that.
  if (wanted == Oid::foreign && type.IsNested() && (type_of(value) == Oid::unknown || is_textual(type_of(value))))
    value = cast(std::move(value), Oid::json);
  if (type.id() != dd::LogicalTypeId::DECIMAL || !is_textual(type_of(value)))
    return convert(wanted == Oid::foreign ? plain(std::move(value)) : std::move(value), type);
  Kernel parse = *find_conversion(Oid::text, Oid::numeric);
  parse.result = type;
  return apply(std::move(parse), formulas(std::move(value)));
}

Formula Binder::receive(Formula bytes, const dd::LogicalType& type) {
  const Type wanted = type_of(type);
  if (wanted.is_array) {
    Kernel split = kernel("receive array", dialect::receive_array);
    split.result = dd::LogicalType::LIST(received_type());
    return each(call_kernel(context, std::move(split), formulas(std::move(bytes))),
                [&](Formula element) { return receive(std::move(element), dd::ListType::GetChildType(type)); });
  }
  Kernel receiver = *find_receiver(wanted == Oid::foreign ? Oid::text : wanted);
  if (wanted == Oid::numeric) receiver.result = type;
  return assign(call_kernel(context, std::move(receiver), formulas(std::move(bytes))), type);
}

Formula Binder::text_of(Formula value) {
  value = typed(usual(std::move(value)));
  const Type type = type_of(value);
  const dd::LogicalType held = value->GetReturnType();
  if (type.is_array)
    return apply("array text", dialect::array_text,
                 each(std::move(value), [&](Formula element) { return text_of(std::move(element)); }));
  if (type == Oid::record)
    return fields_of(*this, std::move(value), &Binder::text_of,
                     [&](Formula fields) { return apply("record text", dialect::record_text, std::move(fields)); });
  if (type == Oid::foreign && held.IsNested()) value = native_cast(plain(std::move(value)), dd::LogicalType::JSON());
  // The engine is quicker, but writes no 0 before the point where there can be no other digit.
  const bool is_same_natively =
      held.id() == dd::LogicalTypeId::DECIMAL && dd::DecimalType::GetWidth(held) > dd::DecimalType::GetScale(held);
  const Kernel* output = is_same_natively ? nullptr : find_conversion(type, Oid::text);
  return output != nullptr ? call_kernel(context, *output, formulas(std::move(value)))
                           : native_cast(std::move(value), dd::LogicalType::VARCHAR);
}

Formula Binder::binary_of(Formula value) {
  using namespace dialect;
  value = typed(usual(std::move(value)));
  const Type type = type_of(value);
  const dd::LogicalType held = value->GetReturnType();
  const auto by = [&](auto function) {
    return native_cast(apply("send", std::move(function), std::move(value)), dd::LogicalType::BLOB);
  };
  const auto bytes_of = [](auto number) {
    NewBytes out;
    append_number(out, number);
    return out;
  };
  if (type.is_array) {
    value = each(std::move(value), [&](Formula element) { return binary_of(std::move(element)); });
    return by([type](const List<Bytes>& elements) {
      return NewBytes{send_array(type.element(), {elements.begin(), elements.end()})};
    });
  }
  if (type == Oid::record) {
    return fields_of(*this, std::move(value), &Binder::binary_of, [&](Formula fields) {
      return apply(
          "send " + held.ToString(),
          [=](const List<Bytes>& parts) {
            NewBytes out = bytes_of(static_cast<std::int32_t>(parts.size()));
            for (idx_t i = 0; i < parts.size(); ++i) {
              append_number(out, wire_type(dd::StructType::GetChildType(held, i)).oid());
              append_number(out, parts[i] ? static_cast<std::int32_t>(parts[i]->size()) : -1);
              out += parts[i].value_or(Bytes());
            }
            return out;
          },
          std::move(fields));
    });
  }
  if (type.is_id()) return by([=](std::int64_t id) { return bytes_of(static_cast<std::uint32_t>(id)); });
  switch (type.base) {
    case Oid::bytea:
      return value;
    case Oid::boolean:
      return by([=](bool truth) { return bytes_of(static_cast<char>(truth)); });
    case Oid::int2:
      return by([=](std::int16_t number) { return bytes_of(number); });
    case Oid::int4:
      return by([=](std::int32_t number) { return bytes_of(number); });
    case Oid::int8:
      return by([=](std::int64_t number) { return bytes_of(number); });
    case Oid::float4:
      return by([=](float number) { return bytes_of(std::bit_cast<std::uint32_t>(number)); });
    case Oid::float8:
      return by([=](double number) { return bytes_of(std::bit_cast<std::uint64_t>(number)); });
    case Oid::numeric:
      return by([](const Numeric& number) { return NewBytes{send_numeric(number)}; });
    case Oid::date:
      return by([=](Date date) { return bytes_of(wire_days(date)); });
    case Oid::time:
      return by([=](TimeOfDay time) { return bytes_of(time.micros); });
    case Oid::timestamp:
      return by([=](Timestamp moment) { return bytes_of(wire_micros(moment)); });
    case Oid::timestamptz:
      return by([=](Instant instant) { return bytes_of(wire_micros(instant.utc)); });
    case Oid::interval:
      return by([](Interval span) { return NewBytes{send_interval(span)}; });
    case Oid::uuid:
      return by([](const Uuid& id) { return NewBytes{{id.begin(), id.end()}}; });
    case Oid::jsonb:
      return by([](As<Oid::jsonb, Text> text) { return NewBytes{'\1' + std::string(text)}; });
    default:
      return native("encode", formulas(text_of(std::move(value))));
  }
}

bool Binder::unify(std::span<Formula> values, bool keeps_places) {
  std::vector<Type> types;
  for (const Formula& each : values) types.push_back(type_of(each));
  const auto common = dialect::common_type(types);
  if (!common || *common == Oid::foreign || common->base == Oid::record) return false;
  for (Formula& each : values) each = cast(std::move(each), *common);
  if (common->base != Oid::numeric) return true;
  std::vector<dd::LogicalType> numbers;
  for (const Formula& each : values) {
    if (!is_null_constant(each))
      numbers.push_back(common->is_array ? dd::ListType::GetChildType(each->GetReturnType()) : each->GetReturnType());
  }
  const dd::LogicalType number = common_number(numbers, keeps_places);
  for (Formula& each : values)
    each = convert(std::move(each), common->is_array ? dd::LogicalType::LIST(number) : number);
  return true;
}

// A marked text is a literal.
bool combine_types(const dd::LogicalType& left, const dd::LogicalType& right, dd::LogicalType& result) {
  const auto is_untyped = [](const dd::LogicalType& type) {
    return type.id() == dd::LogicalTypeId::SQLNULL || (is_marked(type) && type.id() == dd::LogicalTypeId::VARCHAR);
  };
  if (left == right || is_untyped(left) || is_untyped(right)) {
    result = is_untyped(left) && right.id() != dd::LogicalTypeId::SQLNULL ? right : left;
    if (type_of(result) == Oid::numeric &&
        (left.id() == dd::LogicalTypeId::VARCHAR || right.id() == dd::LogicalTypeId::VARCHAR))
      result = loose_type();
    return true;
  }
  const auto common = dialect::common_type(std::array{type_of(left), type_of(right)});
  if (!common || *common == Oid::foreign) return false;
  // The engine's cast would keep the padding.
  if (common->base != Oid::bpchar && (type_of(left).base == Oid::bpchar || type_of(right).base == Oid::bpchar))
    throw dd::BinderException("Combining a query's char column with text is not supported.\nCast it to text.");
  result = is_exact(*common) && !common->is_integer()
               ? common_number(std::array{usual_type(left), usual_type(right)}, true)
               : engine_type(*common);
  if (result.id() == dd::LogicalTypeId::DECIMAL || *common == Oid::timestamp) result = marked(result);
  return true;
}

}  // namespace lochan::engine::pg
