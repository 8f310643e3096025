#include "catalog/sight.h"

#include <set>

#include "base/text.h"
#include "catalog/policies.h"

namespace lochan::catalog {

using access::Action;

Sight::Sight(Transaction& transaction, const Actor& actor)
    : transaction_(transaction),
      actor_(actor),
      reads_all_(actor.caller.may(Action::read_table, actor.scope())),
      is_under_policy_(is_under_any_policy(transaction, actor)) {}

bool Sight::reads(const std::string& table) {
  if (reads_all_) return true;
  const auto [known, is_new] = readable_.try_emplace(to_lower(table));
  if (is_new && table.contains('.')) {
    known->second = actor_.caller.may(Action::read_table, scope_of_name(transaction_, actor_, TableName::parse(table)));
  }
  return known->second;
}

bool Sight::sees_whole(const std::string& table) {
  if (sees_all_whole()) return true;
  std::set<std::string> met;
  for (std::vector<std::string> open{table}; !open.empty();) {
    const std::string name = to_lower(open.back());
    open.pop_back();
    if (!met.insert(name).second) continue;
    if (!reads(name)) return false;
    const auto found = find_table(transaction_, actor_.environment, name);
    if (!found) continue;
    if (!policy_for(transaction_, actor_.caller, found->id).is_null()) return false;
    for (std::string& beneath : texts_of(found->row, "view_reads")) open.push_back(std::move(beneath));
  }
  return true;
}

std::vector<std::string> Sight::readable_among(std::vector<std::string> tables) {
  std::erase_if(tables, [&](const std::string& table) { return !reads(table); });
  return tables;
}

}  // namespace lochan::catalog
