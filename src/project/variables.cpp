#include "project/variables.h"

#include <format>
#include <regex>

#include "base/codec.h"
#include "base/text.h"

namespace lochan::project {
namespace {

bool is_truth_value(const Node& value) {
  return value.is_scalar() && !value.is_quoted && (to_lower(value.text) == "true" || to_lower(value.text) == "false");
}

bool is_text(const Node& value) { return value.is_scalar() && !is_number(value) && !is_truth_value(value); }

template <typename Spell>
std::string spelled_items(const Node& value, const Spell& spell, std::string (*spell_key)(std::string_view)) {
  Words items;
  for (const Node& item : value.items)
    items.push_back(value.is_mapping() ? std::format("{}: {}", spell_key(item.key), spell(item)) : spell(item));
  return value.is_mapping() ? '{' + join(items, ", ") + '}' : '[' + join(items, ", ") + ']';
}

std::string quoted_for_yaml(std::string_view text) { return encode_text(std::string(text)); }

// On one line. dbt gives a bare scalar its type.
std::string yaml_of(const Node& value) {
  if (!value.is_set()) return "null";
  if (!value.is_scalar()) return spelled_items(value, yaml_of, quoted_for_yaml);
  const bool is_bare = !value.is_quoted && value.text.find_first_of(",[]{}#\n") == std::string::npos;
  return is_bare ? value.text : quoted_for_yaml(value.text);
}

}  // namespace

bool is_number(const Node& value) {
  static const std::regex form(R"(-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?)");
  return value.is_scalar() && !value.is_quoted && value.text.size() < 100 && std::regex_match(value.text, form);
}

std::string literal_of(const Node& value) {
  if (!value.is_set()) return "NULL";
  if (!value.is_scalar()) return spelled_items(value, literal_of, sql_literal);
  return is_text(value) ? sql_literal(value.text) : value.text;
}

TextMap read_variables(const Node& root, const TextMap& given, FileReader& reader) {
  const Node& declared = root["vars"];
  TextMap literals;
  for (const Node& variable : reader.entries(declared)) literals[variable.key] = literal_of(variable);
  for (const auto& [name, text] : given) {
    if (!literals.contains(name)) {
      const auto names = literals | std::views::keys | std::ranges::to<Words>();
      reader.problem(declared.line,
                     followed_by(std::format("--var gives {}, which 'vars' does not declare.", excerpt(name)),
                                 suggestion(name, names)));
      continue;
    }
    // It keeps the kind of the declared value, so that a text needs no quotes.
    const Node& usual = declared[name];
    const Node value = is_text(usual) ? Node{.kind = Node::Kind::scalar, .text = text, .is_quoted = true}
                                      : reader.parse(text, usual.line).value_or(usual);
    if (usual.is_set() && value.is_set() &&
        (value.kind != usual.kind || is_number(value) != is_number(usual) || is_text(value) != is_text(usual)))
      reader.problem(usual.line, std::format("--var gives {} the value {}. Give one like {}.", excerpt(name),
                                             excerpt(text), yaml_of(usual)));
    literals[name] = literal_of(value);
  }
  return literals;
}

DbtSettings read_dbt_settings(const Node& root, const LoadOptions& options, FileReader& reader) {
  DbtSettings settings{.target = options.environment};
  for (const Node& variable : reader.entries(root["vars"])) settings.vars[variable.key] = yaml_of(variable);
  if (const Node& dbt = root["dbt"]; reader.is_mapping(dbt, {"schema", "target", "stale_sources", "env_vars"})) {
    settings.schema = reader.text(dbt["schema"]).value_or(settings.schema);
    settings.target = reader.text(dbt["target"]).value_or(settings.target);
    settings.blocks_stale_sources = reader.choice(dbt["stale_sources"], {"warn", "block"}) == "block";
    for (const Node& variable : reader.entries(dbt["env_vars"]))
      settings.env_vars[variable.key] = reader.text(variable).value_or("");
  }
  for (const auto& [name, text] : options.given.vars) settings.vars[name] = text.empty() ? "''" : text;
  for (const auto& [name, text] : options.given.env_vars) settings.env_vars[name] = text;
  return settings;
}

}  // namespace lochan::project
