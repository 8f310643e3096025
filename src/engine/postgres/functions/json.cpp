// Functions and operators that read or change JSON.
#include "engine/postgres/functions/table.h"

namespace lochan::engine::pg {
namespace {

using dialect::JsonEdit;
using JsonKind = JsonValue::Kind;
using Path = List<Text>;

NewJsonb as_jsonb(const JsonValue& value) { return {value.binary_text()}; }

optional<std::string> text_at(const JsonValue* value) { return value != nullptr ? value->as_text() : std::nullopt; }

const std::vector<JsonValue>& parts_of(const JsonValue& value, JsonKind wanted) {
  if (value.kind != wanted)
    dialect::fail(std::format("The function needs a JSON {}, and was given a JSON {}.", JsonValue{wanted}.kind_name(),
                              value.kind_name()));
  return value.parts;
}

template <typename Make>
auto from_parts(const JsonValue& value, JsonKind wanted, const Make& make) {
  return parts_of(value, wanted) | std::views::transform(make) | std::ranges::to<std::vector>();
}

// The text of a jsonb is in its one form already, and so is that of each of its parts.
template <Oid Kind>
void add_json_readers(Functions& all) {
  using In = As<Kind, JsonValue>;
  using Part = As<Kind, Text>;
  const std::string prefix = std::format("{}_", Type(Kind).entry().name);
  const auto part = [](const JsonValue* value) { return value != nullptr ? optional(Part{value->raw}) : std::nullopt; };
  // PostgreSQL holds a scalar jsonb as an array of one.
  const auto element = [](const JsonValue& json, std::int32_t place) {
    return Kind == Oid::jsonb && json.is_scalar() && (place == 0 || place == -1) ? &json : json.element(place);
  };
  all.add("->", [=](const In& json, Text key) { return part(json.member(key)); });
  all.add("->", [=](const In& json, std::int32_t place) { return part(element(json, place)); });
  all.add("#>", [=](const In& json, const Path& path) { return part(json.at(path)); });
  all.add("->>", [](const In& json, Text key) { return text_at(json.member(key)); });
  all.add("->>", [=](const In& json, std::int32_t place) { return text_at(element(json, place)); });
  all.add("#>>", [](const In& json, const Path& path) { return text_at(json.at(path)); });
  all.add(prefix + "typeof", [](const In& json) { return json.kind_name(); });
  all.add(prefix + "array_length",
          [](const In& json) { return static_cast<std::int32_t>(parts_of(json, JsonKind::array).size()); });
  all.add(prefix + "array_elements", [](const In& json) {
    return from_parts(json, JsonKind::array, [](const JsonValue& each) { return Part{each.raw}; });
  });
  all.add(prefix + "array_elements_text",
          [](const In& json) { return from_parts(json, JsonKind::array, &JsonValue::as_text); });
  all.add(prefix + "object_keys", [](const In& json) { return from_parts(json, JsonKind::object, &JsonValue::key); });
  all.add(prefix + "each", [](const In& json) {
    return from_parts(json, JsonKind::object,
                      [](const JsonValue& each) { return Member<Part>{each.key, Part{each.raw}}; });
  });
  all.add(prefix + "each_text", [](const In& json) {
    return from_parts(json, JsonKind::object,
                      [](const JsonValue& each) { return Member<std::string>{each.key, each.as_text()}; });
  });
  const auto stripped = [](In json, bool in_arrays) {
    return json.strip_nulls(in_arrays),
           As<Kind, std::string>{Kind == Oid::jsonb ? json.binary_text() : json.compact_text()};
  };
  all.add(prefix + "strip_nulls", stripped);
  all.add(prefix + "strip_nulls", [=](const In& json) { return stripped(json, false); });
  all.mark_sets(prefix + "object_keys");
  all.mark_sets(std::format("{0}array_elements {0}array_elements_text", prefix), {"value"});
  all.mark_sets(std::format("{0}each {0}each_text", prefix), {"key", "value"});
  for (const char* ending : {"", "_text"}) {
    all.form(prefix + "extract_path" + ending, 2, [ending](Binder& binder, Formulas& given) {
      return binder.call(*ending == '\0' ? "#>" : "#>>", formulas(binder.cast(std::move(given[0]), Kind),
                                                                  texts_of(binder, std::span(given).subspan(1))));
    });
  }
}

JsonValue without_keys(JsonValue json, const Path& keys) {
  if (json.is_scalar()) dialect::fail("cannot delete from scalar");
  std::erase_if(json.parts, [&](const JsonValue& part) {
    return json.kind == JsonKind::object
               ? std::ranges::contains(keys, optional<Text>(part.key))
               : part.kind == JsonKind::string && std::ranges::contains(keys, optional<Text>(part.string));
  });
  return json;
}

NewJsonb edited(JsonValue json, const Path& path, JsonEdit edit, const JsonValue& value = {}) {
  edit_json(json, path, edit, value);
  return as_jsonb(json);
}

void add_jsonb_functions(Functions& all) {
  const auto is_key_of = [](const JsonValue& json) {
    return [&json](const optional<Text>& key) { return json.has_key(*key); };
  };
  const auto given = std::views::filter(&optional<Text>::has_value);
  all.add("@>", [](const JsonbIn& outer, const JsonbIn& inner) { return outer.contains(inner); });
  all.add("<@", [](const JsonbIn& inner, const JsonbIn& outer) { return outer.contains(inner); });
  all.add("? jsonb_exists", [](const JsonbIn& json, Text key) { return json.has_key(key); });
  all.add("?| jsonb_exists_any",
          [=](const JsonbIn& json, const Path& keys) { return std::ranges::any_of(keys | given, is_key_of(json)); });
  all.add("?& jsonb_exists_all",
          [=](const JsonbIn& json, const Path& keys) { return std::ranges::all_of(keys | given, is_key_of(json)); });
  all.add("||", [](const JsonbIn& a, const JsonbIn& b) { return as_jsonb(concatenated(a, b)); });
  all.add("-", [](const JsonbIn& json, Text key) { return as_jsonb(without_keys(json, {key})); });
  all.add("-", [](const JsonbIn& json, const Path& keys) { return as_jsonb(without_keys(json, keys)); });
  all.add("-", [](const JsonbIn& json, std::int32_t place) {
    return parts_of(json, JsonKind::array), edited(json, {std::to_string(place)}, JsonEdit::remove);
  });
  all.add("#-", [](const JsonbIn& json, const Path& path) { return edited(json, path, JsonEdit::remove); });
  all.add("jsonb_set", [](const JsonbIn& json, const Path& path, const JsonbIn& value) {
    return edited(json, path, JsonEdit::set, value);
  });
  all.add("jsonb_set", [](const JsonbIn& json, const Path& path, const JsonbIn& value, bool creates) {
    return edited(json, path, creates ? JsonEdit::set : JsonEdit::replace, value);
  });
  all.add("jsonb_insert", [](const JsonbIn& json, const Path& path, const JsonbIn& value) {
    return edited(json, path, JsonEdit::insert_before, value);
  });
  all.add("jsonb_insert", [](const JsonbIn& json, const Path& path, const JsonbIn& value, bool is_after) {
    return edited(json, path, is_after ? JsonEdit::insert_after : JsonEdit::insert_before, value);
  });
  all.add("jsonb_pretty", [](const JsonbIn& json) { return json.pretty_text(); });
}

// A table holds JSON as text, or as nested values. PostgreSQL would refuse both, so here they count as jsonb.
void take_stored_json(Functions& all, std::string_view names) {
  for (const std::string& name : split(names, ' ')) {
    all.mark(name, [&](Function& function) {
      function.arguments_min = std::max<std::size_t>(function.arguments_min, 1);
      function.form = [name, first = function.form](Binder& binder, Formulas& given) -> Formula {
        if (Formula bound = first ? first(binder, given) : nullptr) return bound;
        const Type type = type_of(given[0]);
        const bool is_stored = type == Oid::text || (type == Oid::foreign && given[0]->GetReturnType().IsNested() &&
                                                     name != "@>" && name != "<@");
        if (!is_stored && !(type == Oid::unknown && name.starts_with('-'))) return nullptr;
        const auto key = given.size() > 1 && name.starts_with('-') ? binder.value_of(given[1]) : std::nullopt;
        if (key && (key->ToString().starts_with('$') || key->ToString().starts_with('/')))
          return binder.native(name == "->" ? "json_extract" : "json_extract_string",
                               formulas(binder.plain(std::move(given[0])), std::move(given[1])));
        given[0] = binder.cast(std::move(given[0]), name.starts_with("json_") ? Oid::json : Oid::jsonb);
        return nullptr;
      };
    });
  }
}

}  // namespace

void add_json_functions(Functions& all) {
  add_json_readers<Oid::json>(all);
  add_json_readers<Oid::jsonb>(all);
  add_jsonb_functions(all);
  all.build("is+json", "any text", [](Binder& binder, Formulas& given) {
    return binder.apply(
        "is json",
        [](Text text, Text wanted) {
          try {
            const JsonValue json = JsonValue::parse(text);
            return wanted == "value" || (wanted == "scalar" ? json.is_scalar() : json.kind_name() == wanted);
          } catch (const Error&) {
            return false;
          }
        },
        type_of(given[0]) == Oid::bytea ? binder.native("decode", formulas(std::move(given[0]))) : std::move(given[0]),
        std::move(given[1]));
  });
  take_stored_json(all, "-> ->> #> #>> @> <@ ? ?| ?& #- jsonb_set jsonb_insert jsonb_pretty");
  for (const char* name : {"typeof", "array_length", "array_elements", "array_elements_text", "object_keys", "each",
                           "each_text", "strip_nulls"})
    take_stored_json(all, std::format("json_{0} jsonb_{0}", name));
  all.refuse("json_value json_exists");
}

}  // namespace lochan::engine::pg
