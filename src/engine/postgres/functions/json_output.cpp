// Functions that make JSON. Each has its own spaces, which json keeps.
#include "engine/postgres/functions/table.h"

namespace lochan::engine::pg {
namespace {

struct JsonLayout {
  const char *opening, *separator, *colon, *closing;  // With no colon, it is an array.
};

constexpr JsonLayout packed_array{"[", ",", nullptr, "]"}, spaced_array{"[", ", ", nullptr, "]"},
    lined_array{"[", ", \n ", nullptr, "]"};
constexpr JsonLayout packed_object{"{", ",", ":", "}"}, built_object{"{", ", ", " : ", "}"},
    gathered_object{"{ ", ", ", " : ", " }"};

// Takes a list of JSON texts, in which an object's keys and values take turns.
Formula laid_out(Binder& binder, Formula parts, JsonLayout layout, bool is_binary, bool drops_nulls = false) {
  const auto write = [=](const List<As<Oid::json, Text>>& texts) {
    NewJson out{layout.opening};
    bool is_first = true;
    for (std::size_t i = 0; i < texts.size(); ++i) {
      const bool is_key = layout.colon != nullptr && i % 2 == 0;
      if (is_key && (!texts[i] || texts[i]->starts_with('[') || texts[i]->starts_with('{')))
        dialect::fail("An object's key must be a scalar, and not NULL.");
      if (drops_nulls && !texts[i]) continue;
      const char* separator = !texts[i] && Text(layout.separator) == lined_array.separator ? ", " : layout.separator;
      if (!std::exchange(is_first, false)) out += layout.colon != nullptr && !is_key ? layout.colon : separator;
      const Text text = texts[i] ? Text(*texts[i]) : "null";
      out += is_key && !text.starts_with('"') ? dialect::json_string(text) : std::string(text);
    }
    out += layout.closing;
    return out;
  };
  const std::string name = std::format("json {}{}{}{}", layout.opening, layout.separator,
                                       layout.colon != nullptr ? layout.colon : "", drops_nulls);
  return binder.cast(binder.apply(name, write, std::move(parts)), is_binary ? Oid::jsonb : Oid::json);
}

Formula json_texts(Binder& binder, Formulas& values) {
  for (Formula& each : values) each = binder.json_of(std::move(each), false);
  return values.empty() ? constant(dd::Value::LIST(dd::LogicalType::JSON(), {}))
                        : binder.native("list_value", std::move(values));
}

Formula field_at(Binder& binder, const Formula& record, idx_t place) {
  return binder.native("struct_extract_at",
                       formulas(record->Copy(), constant(dd::Value::BIGINT(static_cast<std::int64_t>(place + 1)))));
}

Formula json_of_record(Binder& binder, Formula record) {
  return binder.let(formulas(std::move(record)), [&](Formulas own) {
    const dd::LogicalType type = own[0]->GetReturnType();
    Formulas parts;
    for (idx_t place = 0; place < dd::StructType::GetChildCount(type); ++place) {
      parts.push_back(constant(dd::Value(type.id() == dd::LogicalTypeId::TUPLE
                                             ? std::format("f{}", place + 1)
                                             : spelled(dd::StructType::GetChildName(type, place)))));
      parts.push_back(field_at(binder, own[0], place));
    }
    return choice(is_null(std::move(own[0])), constant(dd::Value(dd::LogicalType::JSON())),
                  laid_out(binder, json_texts(binder, parts), packed_object, false));
  });
}

Formula json_elements(Binder& binder, Formula list) {
  return binder.each(std::move(list), [&](Formula element) { return binder.json_of(std::move(element), false); });
}

void add_json_makers(Functions& all, bool is_binary) {
  const std::string prefix = is_binary ? "jsonb_" : "json_";
  all.build(is_binary ? "to_jsonb" : "to_json row_to_json array_to_json", "any",
            [=](Binder& binder, Formulas& given) { return binder.json_of(std::move(given[0]), is_binary); });
  all.form(prefix + "build_array", 0, [=](Binder& binder, Formulas& given) {
    return laid_out(binder, json_texts(binder, given), spaced_array, is_binary);
  });
  all.form(prefix + "build_object", 0, [=](Binder& binder, Formulas& given) {
    if (given.size() % 2 == 1) dialect::fail("argument list must have even number of elements");
    return laid_out(binder, json_texts(binder, given), built_object, is_binary);
  });
  const auto object_of = [=](Binder& binder, Formula texts) {
    return laid_out(binder, json_elements(binder, std::move(texts)), built_object, is_binary);
  };
  all.build(prefix + "object", "text[]", [=](Binder& binder, Formulas& given) {
    return object_of(binder, binder.apply(
                                 "pairs",
                                 [](const List<Text>& texts) {
                                   return texts.size() % 2 == 0
                                              ? texts
                                              : (dialect::fail("array must have even number of elements"), texts);
                                 },
                                 std::move(given[0])));
  });
  all.build(prefix + "object", "text[] text[]", [=](Binder& binder, Formulas& given) {
    return object_of(binder, binder.apply(kernel("in turn",
                                                 [](const List<Text>& keys, const List<Text>& values) {
                                                   if (keys.size() != values.size())
                                                     dialect::fail("mismatched array dimensions");
                                                   List<Text> both;
                                                   for (const auto& [key, value] : std::views::zip(keys, values))
                                                     both.insert(both.end(), {key, value});
                                                   return both;
                                                 }),
                                          std::move(given)));
  });
  // These two get a group's values as a list.
  all.form(prefix + "agg", 1, [=](Binder& binder, Formulas& given) {
    const dd::LogicalType type = given[0]->GetReturnType();
    const bool has_lines = type.id() == dd::LogicalTypeId::LIST && dd::ListType::GetChildType(type).IsNested();
    return laid_out(binder, json_elements(binder, std::move(given[0])), has_lines ? lined_array : spaced_array,
                    is_binary);
  });
  all.form(prefix + "object_agg", 1, [=](Binder& binder, Formulas& given) {
    Formula pairs = binder.each(std::move(given[0]), [&](Formula pair) {
      Formulas both = formulas(field_at(binder, pair, 0), field_at(binder, pair, 1));
      return json_texts(binder, both);
    });
    return laid_out(binder, binder.native("flatten", formulas(std::move(pairs))), gathered_object, is_binary);
  });
}

}  // namespace

Formula Binder::json_of(Formula value, bool is_binary) {
  if (is_binary) return cast(json_of(std::move(value), false), Oid::jsonb);
  value = typed(usual(std::move(value)));
  const Type type = type_of(value);
  const dd::LogicalTypeId id = value->GetReturnType().id();
  if (id == dd::LogicalTypeId::LIST)
    return laid_out(*this, json_elements(*this, std::move(value)), packed_array, false);
  if (id == dd::LogicalTypeId::STRUCT || id == dd::LogicalTypeId::TUPLE) return json_of_record(*this, std::move(value));
  if (type == Oid::json || type == Oid::jsonb || type == Oid::foreign) return cast(std::move(value), Oid::json);
  if (type == Oid::timestamp)
    return apply(
        "to_json", [](Timestamp moment) { return NewJson{'"' + timestamp_text(moment, true) + '"'}; },
        std::move(value));
  if (type == Oid::timestamptz)
    return apply(
        "to_json",
        [](const Formats& formats, Instant instant) {
          return NewJson{'"' + instant_text(formats.zone, instant, true) + '"'};
        },
        std::move(value));
  const bool is_bare = type == Oid::boolean || (type.category() == dialect::Category::number && !type.is_id());
  return apply(
      is_bare ? "bare json" : "quoted json",
      [is_bare](Text text) {
        return NewJson{is_bare && text != "NaN" && !text.ends_with("Infinity") ? std::string(text)
                                                                               : dialect::json_string(text)};
      },
      type == Oid::boolean ? cast(std::move(value), Oid::text) : text_of(std::move(value)));
}

void add_json_output(Functions& all) {
  add_json_makers(all, false);
  add_json_makers(all, true);
  all.build("array_to_json", "any[] bool", [](Binder& binder, Formulas& given) {
    return binder.let(std::move(given), [&](Formulas own) {
      const auto laid = [&](JsonLayout layout) {
        return laid_out(binder, json_elements(binder, own[0]->Copy()), layout, false);
      };
      return choice(is_null(own[1]->Copy()), constant(dd::Value(dd::LogicalType::JSON())),
                    choice(own[1]->Copy(), laid({"[", ",\n ", nullptr, "]"}), laid(packed_array)));
    });
  });
  all.form("json_array", 0, [](Binder& binder, Formulas& given) {
    const bool is_binary = std::ranges::any_of(given, [](const Formula& each) { return type_of(each) == Oid::jsonb; });
    return laid_out(binder, json_texts(binder, given), spaced_array, is_binary, true);
  });
  // PostgreSQL's takes arrays, and the engine's takes keys and values.
  all.form("json_object", 0, [](Binder& binder, Formulas& given) -> Formula {
    const auto first = !given.empty() && type_of(given[0]) == Oid::unknown ? binder.value_of(given[0]) : std::nullopt;
    if (given.empty() || type_of(given[0]).is_array || (first && first->ToString().starts_with('{'))) return nullptr;
    for (Formula& each : given) each = binder.plain(std::move(each));
    return binder.native("json_object", std::move(given));
  });
}

}  // namespace lochan::engine::pg
