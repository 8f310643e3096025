// Finds what each name of a statement means by PostgreSQL's rules, and spells it out where the engine would find
// something else: it ignores case, renames a repeated column, and gives a USING column the left table's type.
#pragma once

#include "dialect/syntax/tree.h"
#include "dialect/translation.h"

namespace lochan::dialect {

enum class ScopeNeed : std::uint8_t { nothing, aliases, columns };
ScopeNeed scope_need(const Node& statement);

struct ScopeInputs {
  ScopeNeed need = ScopeNeed::nothing;
  const Vocabulary& vocabulary;
  std::function<std::optional<Texts>(const Node& table)> columns_of;
  std::string mark;  // Tells this statement's joins from those of the views that it reads.
};

// Absent if the statement can stay as it is. So can one that PostgreSQL would refuse.
std::optional<Node> with_names_settled(const Node& statement, const ScopeInputs& inputs);

}  // namespace lochan::dialect
