// Handing a branch's heads to its parent, in one commit.
#pragma once

#include "catalog/commit/commits.h"
#include "model/branch.h"
#include "protocol/api/branches.h"

namespace lochan::catalog {

// A table that has a head of the branch's own.
struct ForkedTable {
  model::Table table;
  std::optional<model::Table> in_parent;  // As it is there now, even if dropped.
  bool has_conflict = false;              // The parent has changed it too, or has given its name to another.
};

// `parent` works on the branch's parent. Those that the branch has both made and dropped are left out.
std::vector<ForkedTable> forked_tables(Transaction& transaction, const model::Environment& parent,
                                       const BranchId& branch);

// Names those that the actor may read, and counts the others. Empty if there are none.
std::string names_in_conflict(const Actor& actor, std::span<const ForkedTable> tables);
// Throws `denied` if a table would take the name of another that has policies.
void refuse_replacing_policies(Transaction& transaction, const Actor& actor, std::span<const ForkedTable> tables);

struct Merge {
  model::Branch branch;
  RunId run;  // Whose tables these are, if the branch is a run's.
  int undo_days = 0;
  // Chooses the tables to merge, or throws. It is asked before their metadata is written, and again in the commit.
  std::function<std::vector<ForkedTable>(Transaction&)> choose;
  // In the commit, when the parent has those tables and the branch has no heads.
  std::function<void(Transaction&, std::span<const ForkedTable>)> finish;
};

// The actor works on the parent. It starts over when a commit to one of the tables comes between.
void merge(Lake& lake, const Actor& actor, const Merge& merge);

// Under the rights and protection of `main`. The branch then goes on from `main` as the merge left it.
api::MergedBranch merge_branch(Lake& lake, const Actor& actor, std::string_view name, int undo_days);

}  // namespace lochan::catalog
