#include <algorithm>
#include <format>

#include "base/text.h"
#include "base/version.h"
#include "server/routes.h"

namespace lochan::server {
namespace {

Json schema_of_type(std::string_view type) {
  if (type == "texts") return {{"type", "array"}, {"items", {{"type", "string"}}}};
  if (type == "list") return {{"type", "array"}, {"items", {{"type", "object"}}}};
  if (type == "int") return {{"type", "integer"}};
  if (type == "bool") return {{"type", "boolean"}};
  return {{"type", type.empty() ? "string" : type}};
}

Json json_content(const Json& schema) { return {{"application/json", {{"schema", schema}}}}; }

// "POST /api/v1/environments/{env}/runs" is post_environments_env_runs.
std::string operation_id(const Route& route) {
  std::string id = to_lower(route.method) + route.path.substr(route.path.starts_with(api) ? api.size() : 0);
  std::erase_if(id, [](char c) { return c == '{' || c == '}'; });
  std::ranges::replace_if(id, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return id;
}

void add_inputs(Json& operation, const Route& route) {
  const bool has_fields = route.body != Body::stream && route.method != "GET" && route.method != "DELETE";
  Json body = {{"type", "object"}};
  for (std::string word : split(route.purpose.takes, ' ')) {
    const bool is_parameter = std::erase(word, '?') > 0 || !has_fields;
    const bool is_required = std::erase(word, '!') > 0;
    const std::vector<std::string> parts = split(word + ':', ':');
    if (is_parameter) {
      operation["parameters"].push_back(
          {{"name", parts[0]}, {"in", "query"}, {"required", is_required}, {"schema", schema_of_type(parts[1])}});
      continue;
    }
    Json& schema = body["properties"][parts[0]] = schema_of_type(parts[1]);
    if (is_required) {
      body["required"].push_back(parts[0]);
    } else {
      schema["type"] = Json::array({schema["type"], "null"});
    }
  }
  if (body.contains("properties"))
    operation["requestBody"] = {{"required", body.contains("required")}, {"content", json_content(body)}};
  if (route.body == Body::stream)
    operation["requestBody"] = {{"required", true}, {"content", {{"application/octet-stream", Json::object()}}}};
}

Json operation_of(const Route& route) {
  const bool is_iceberg = route.path.starts_with("/v1/");
  Json operation = {
      {"operationId", operation_id(route)},
      {"summary", route.purpose.summary},
      {"description", std::format("Right: {}.{}", right_name(route.right),
                                  is_iceberg ? " Its messages are those of the Iceberg REST specification." : "")},
      {"tags", Json::array({is_iceberg ? "iceberg" : "lochan"})},
      {"parameters", Json::array()},
      {"responses",
       {{"2XX", {{"description", "Success."}}}, {"default", {{"description", "A refusal or a failure."}}}}}};
  if (!is_iceberg)
    operation["responses"]["default"]["content"] = json_content({{"$ref", "#/components/schemas/Error"}});
  if (route.right.audience == Audience::anyone) operation["security"] = Json::array();
  for (const std::string& segment : split(route.path, '/')) {
    if (!segment.starts_with('{')) continue;
    operation["parameters"].push_back({{"name", segment.substr(1, segment.size() - 2)},
                                       {"in", "path"},
                                       {"required", true},
                                       {"schema", schema_of_type({})}});
  }
  add_inputs(operation, route);
  return operation;
}

}  // namespace

Json openapi_json() {
  Json document = Json::parse(R"({
    "openapi": "3.1.0",
    "info": {"title": "Lochan", "description": "The manual's api.md describes the answers."},
    "security": [{"token": []}],
    "components": {
      "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
      "schemas": {"Error": {"type": "object", "required": ["detail"], "properties": {
        "detail": {"type": ["string", "array"]}, "type": {"type": "string"}, "hint": {"type": ["string", "null"]}}}}}})");
  document["info"]["version"] = version();
  for (const Route& route : all_routes()) {
    if (route.right.audience != Audience::workers)
      document["paths"][route.path][to_lower(route.method)] = operation_of(route);
  }
  return document;
}

}  // namespace lochan::server
