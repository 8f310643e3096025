#include "iceberg/types.h"

#include <algorithm>
#include <format>
#include <set>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

namespace lochan::iceberg {
namespace {

const Field* find_in(const std::vector<Field>& fields, int id) {
  for (const Field& candidate : fields) {
    if (candidate.id == id) return &candidate;
    if (const Field* found = find_in(candidate.type.children, id)) return found;
  }
  return nullptr;
}

int highest_id_in(const std::vector<Field>& fields) {
  int highest = 0;
  for (const Field& each : fields) highest = std::max({highest, each.id, highest_id_in(each.type.children)});
  return highest;
}

// Other engines index fields by their dotted path, so a column "a.b" clashes with the field b of a column a.
void check_level(const std::vector<Field>& fields, const std::string& prefix, int depth, std::set<std::string>& paths) {
  for (const Field& each : fields) {
    const std::string path = prefix + each.name;
    const auto refuse = [&](std::string_view fault, std::string hint) {
      throw Error(ErrorKind::invalid, std::format("The column {} {}.", excerpt(path), fault), std::move(hint));
    };
    if (each.name.empty()) refuse("has an empty name", "Give it a name.");
    if (!is_utf8(each.name)) refuse("has a name that is not UTF-8", "Rename it.");
    if (!paths.insert(to_lower(path)).second) refuse("appears twice", "Rename one; letter case does not count.");
    if (paths.size() > schema_fields_max) {
      refuse(std::format("is past the limit of {}", counted(schema_fields_max, "field")), "Split the table.");
    }
    if (!each.type.is_nested()) continue;
    if (each.type.children.empty()) refuse("is a struct with no fields", "Give it a field, or leave it out.");
    if (depth == type_depth_max) refuse(std::format("nests deeper than {} levels", type_depth_max), "Flatten it.");
    check_level(each.type.children, path + '.', depth + 1, paths);
  }
}

Json type_to_json(const Type& type);

Json struct_to_json(const std::vector<Field>& fields) {
  Json list = Json::array();
  for (const Field& each : fields) {
    Json& item = list.emplace_back();
    item["id"] = each.id;
    item["name"] = each.name;
    item["required"] = each.required;
    item["type"] = type_to_json(each.type);
    if (!each.doc.empty()) item["doc"] = each.doc;
  }
  return {{"type", "struct"}, {"fields", std::move(list)}};
}

Json type_to_json(const Type& type) {
  if (!type.is_nested()) return type_name(type);
  if (type.kind == TypeKind::structure) return struct_to_json(type.children);
  Json json;
  const auto put = [&](const std::string& role, const Field& child) {
    json[role] = type_to_json(child.type);
    json[role + "-id"] = child.id;
    if (role != "key") json[role + "-required"] = child.required;
  };
  if (type.kind == TypeKind::list) {
    json["type"] = "list";
    put("element", type.children.at(0));
  } else {
    json["type"] = "map";
    put("key", type.children.at(0));
    put("value", type.children.at(1));
  }
  return json;
}

class SchemaReader {
 public:
  std::vector<Field> fields(const Json& json, int depth) {
    std::vector<Field> result;
    for (const Json& item : list_of(json, "fields")) {
      result.push_back({.id = unused_id(item, "id"),
                        .name = text_of(item, "name"),
                        .type = type(field(item, "type"), depth),
                        .required = flag_of(item, "required"),
                        .doc = text_or(item, "doc")});
    }
    return result;
  }

  [[nodiscard]] bool has_seen(int id) const { return ids_.contains(id); }

 private:
  int unused_id(const Json& json, std::string_view key) {
    const int id = id_of(json, key);
    if (!ids_.insert(id).second) throw Error(ErrorKind::invalid, std::format("Two fields have the id {}.", id));
    return id;
  }

  Field child(const Json& json, const std::string& role, int depth) {
    return {.id = unused_id(json, role + "-id"),
            .name = role,
            .type = type(field(json, role), depth),
            .required = role == "key" || flag_of(json, role + "-required")};
  }

  Type type(const Json& json, int depth) {
    if (json.is_string()) {
      Type primitive = parse_type(json.get_ref<const std::string&>());
      if (primitive.is_nested()) throw Error(ErrorKind::invalid, "A nested type must be an object with field ids.");
      return primitive;
    }
    if (++depth > type_depth_max) {
      throw Error(ErrorKind::invalid, std::format("A type nests deeper than {} levels.", type_depth_max));
    }
    const std::string& kind = text_of(json, "type");
    if (kind == "struct") return {.kind = TypeKind::structure, .children = fields(json, depth)};
    if (kind != "list" && kind != "map") {
      throw Error(ErrorKind::invalid, std::format("{} is not a nested type.", excerpt(kind)));
    }
    Type result{.kind = kind == "list" ? TypeKind::list : TypeKind::map};
    result.children.push_back(child(json, kind == "list" ? "element" : "key", depth));
    if (kind == "map") result.children.push_back(child(json, "value", depth));
    return result;
  }

  std::set<int> ids_;
};

}  // namespace

const Field* Schema::find(std::string_view name) const {
  const std::string wanted = to_lower(name);
  const auto found = std::ranges::find_if(
      fields, [&](const Field& each) { return each.name.size() == wanted.size() && to_lower(each.name) == wanted; });
  return found == fields.end() ? nullptr : &*found;
}

const Field* Schema::find_by_id(int field_id) const { return find_in(fields, field_id); }

int Schema::highest_field_id() const { return highest_id_in(fields); }

void check_fields(const std::vector<Field>& fields) {
  if (fields.empty()) throw Error(ErrorKind::invalid, "The table has no columns.", "Give it at least one.");
  std::set<std::string> paths;
  check_level(fields, "", 0, paths);
}

int id_of(const Json& object, std::string_view key) {
  const std::int64_t id = integer_of(object, key);
  if (id < 0 || id > field_id_max) {
    throw Error(ErrorKind::invalid, std::format("The field '{}' must be 0 to {}.", key, field_id_max));
  }
  return static_cast<int>(id);
}

Json schema_to_json(const Schema& schema) {
  Json json = struct_to_json(schema.fields);
  json["schema-id"] = schema.id;
  if (!schema.identifier_field_ids.empty()) json["identifier-field-ids"] = schema.identifier_field_ids;
  return json;
}

Schema schema_from_json(const Json& json) {
  if (text_of(json, "type") != "struct") throw Error(ErrorKind::invalid, "A schema must be a struct.");
  SchemaReader reader;
  Schema schema{.id = json.contains("schema-id") ? id_of(json, "schema-id") : 0, .fields = reader.fields(json, 0)};
  for (const Json& id : list_of(json, "identifier-field-ids")) {
    if (!id.is_number_integer() || id != id.get<int>() || !reader.has_seen(id.get<int>())) {
      throw Error(ErrorKind::invalid, std::format("The identifier field {} does not exist.", excerpt(dump_json(id))));
    }
    schema.identifier_field_ids.push_back(id.get<int>());
  }
  return schema;
}

}  // namespace lochan::iceberg
