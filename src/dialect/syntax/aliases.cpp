#include "dialect/syntax/aliases.h"

#include "base/text.h"
#include "dialect/writer.h"

namespace lochan::dialect {
namespace {

const std::string* bare_name(const Node& key) {
  return key.kind == Node::Kind::dotted && key.parts.size() == 1 && key.value.empty() ? &key.parts[0].value : nullptr;
}

bool differs_only_in_case(const std::string& one, const std::string& other) {
  return one != other && to_lower(one) == to_lower(other);
}

bool spells_otherwise(const Node& value, const std::string& name) {
  if (value.kind == Node::Kind::dotted) return differs_only_in_case(value.parts.back().value, name);
  return std::ranges::any_of(value.parts, [&](const Node& part) { return spells_otherwise(part, name); });
}

}  // namespace

// Within an expression, the engine looks at the tables' columns first.
void settle_sort_key(Node& key, const Node& items) {
  const std::string* name = bare_name(key);
  if (name == nullptr || std::ranges::contains(items.parts, *name, name_of_item)) return;
  if (std::ranges::any_of(items.parts,
                          [&](const Node& item) { return differs_only_in_case(name_of_item(item), *name); }))
    key = operation("typed", std::move(key));
}

// Here a table's column of the very name would win, so the item's own spelling of it decides.
void settle_group_key(Node& key, const Node& items) {
  if (const std::string* name = bare_name(key)) {
    const auto item = std::ranges::find(items.parts, *name, &Node::value);
    if (item != items.parts.end() && spells_otherwise(item->parts.front(), *name)) key = item->parts.front();
  } else if (key.kind == Node::Kind::list || key.kind == Node::Kind::sequence) {
    for (Node& part : key.parts) settle_group_key(part, items);
  }
}

}  // namespace lochan::dialect
