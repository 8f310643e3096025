#include "dialect/view_moments.h"

#include "dialect/errors.h"
#include "dialect/types.h"
#include "dialect/values/plain_values.h"
#include "dialect/writer.h"

namespace lochan::dialect {
namespace {

// Absent for any other type.
std::optional<std::string> fixed_text(const Formats& formats, Type type, std::string_view text) {
  if (type.element().category() != Category::moment) return std::nullopt;
  if (type.is_array) {
    List<std::string> elements = parse_array(text);
    for (auto& each : elements) each = each ? fixed_text(formats, type.element(), *each) : std::nullopt;
    return array_text({elements.begin(), elements.end()});
  }
  if (type == Oid::date) return date_text(parse_date(formats, text));
  if (type == Oid::time) return time_text(parse_time(formats, text));
  if (type == Oid::timestamp) return timestamp_text(parse_timestamp(formats, text));
  return instant_text(Zone(), parse_instant(formats, text));
}

bool may_be_moment(const Formats& formats, const std::string& text) {
  try {
    return text != "{}" &&
           fixed_text(formats, text.starts_with('{') ? Type(Oid::timestamptz).array() : Oid::timestamptz, text);
  } catch (const Error&) {
    return false;
  }
}

// The engine's own functions read their texts in UTC, for every reader.
void gather_moments(Node& node, const Formats& formats, const Vocabulary& vocabulary, std::vector<Node*>& texts) {
  if (node.kind == Node::Kind::text && may_be_moment(formats, node.value)) texts.push_back(&node);
  const bool is_engines_call =
      node.kind == Node::Kind::call && vocabulary.function(node.value) == nullptr && !is_aggregate(node);
  for (Node& part : node.parts) {
    const bool holds_arguments = is_engines_call && &part == &node.parts[arguments_part];
    for (Node& each : holds_arguments ? std::span(part.parts) : std::span(&part, 1)) {
      if (each.kind != Node::Kind::text || (!holds_arguments && node.kind != Node::Kind::plain))
        gather_moments(each, formats, vocabulary, texts);
    }
  }
}

}  // namespace

void fix_moments(Node& query, const Formats& formats, const Vocabulary& vocabulary,
                 const std::function<ParameterTypes(std::size_t)>& types_of) {
  std::vector<Node*> nodes;
  gather_moments(query, formats, vocabulary, nodes);
  if (nodes.empty()) return;
  Texts texts;
  for (Node* node : nodes)
    texts.push_back(std::exchange(node->value, std::format("{}{}", parameter_mark, texts.size() + 1)));
  const ParameterTypes types = types_of(nodes.size());
  for (const auto& [node, text, oid] : std::views::zip(nodes, texts, types.oids)) {
    const auto type = Type::of_oid(oid);
    if (!type && types.has_late_moments)
      refuse(std::format("The bare text {} as a date or time in a view's UNION or VALUES", excerpt(text)),
             "Cast it to its type.");
    node->value = type ? fixed_text(formats, *type, text).value_or(text) : text;
  }
}

}  // namespace lochan::dialect
