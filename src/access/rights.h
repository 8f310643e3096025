#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "access/actions.h"
#include "base/error.h"
#include "metastore/metastore.h"

namespace lochan::access {

// What a right is asked on, or an event is about. Empty parts widen it: with none it is the instance.
struct Scope {
  std::string environment_id;
  std::string environment;
  std::string namespace_path;
  std::string table;
  std::string table_id;  // Empty for a table that does not exist.

  [[nodiscard]] Level level() const;
  [[nodiscard]] std::string in_words() const;  // "the table bronze.trips"
};

struct Grant {
  std::string id;
  std::string group;  // The name of the group that it comes through, if any.
  std::optional<Role> role;
  std::optional<Action> action;
  std::string environment_id;
  std::string namespace_key;
  std::string table_id;
};

// Narrows a principal's rights to some tables of one environment.
struct TaskToken {
  std::string id;
  std::string environment_id;
  std::string environment;
  std::vector<std::string> patterns;
  std::string task_id;  // If it is bound to an attempt of that. It then only reads.
};

// A principal with its rights as they stand in one transaction. Load it anew for each request.
class Caller {
 public:
  static Caller load(Transaction& transaction, const std::string& principal_id, const std::string& task_token_id = {});

  // The one function that decides: an action is allowed exactly when some grant is found.
  [[nodiscard]] std::vector<const Grant*> grants_allowing(Action action, const Scope& scope) const;

  [[nodiscard]] bool may(Action action, const Scope& scope) const { return !grants_allowing(action, scope).empty(); }
  [[nodiscard]] bool is_admin(const Scope& scope) const;
  // Whether any grant lies on, in or over it.
  [[nodiscard]] bool knows_of_environment(const std::string& environment_id) const;

  // Each notes a refusal for the audit log. `note_refusal` is for one that is answered as "not found".
  void require(Action action, const Scope& scope) const;
  [[nodiscard]] Error refusal(Action action, const Scope& scope) const;
  void note_refusal(Action action, const Scope& scope) const;

  [[nodiscard]] const std::vector<std::string>& groups() const { return holdings_->groups; }  // Folded names, sorted.
  [[nodiscard]] Json task_token_id() const { return task_token ? Json(task_token->id) : Json(); }

  std::string id;
  std::string name;
  std::string type;
  bool is_active = false;
  std::optional<TaskToken> task_token;

 private:
  struct Holdings {
    std::vector<Grant> wide;
    std::unordered_multimap<std::string, Grant> by_table;
    std::vector<std::string> groups;
  };
  static std::shared_ptr<const Holdings> holdings_of(Transaction& transaction, const std::string& principal_id,
                                                     const std::string& version);

  std::shared_ptr<const Holdings> holdings_ = std::make_shared<const Holdings>();
};

// Call it in every transaction that changes grants or members.
void rights_changed(Transaction& transaction);

}  // namespace lochan::access
