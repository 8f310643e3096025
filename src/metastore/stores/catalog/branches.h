// Branches, their layers and their members, and the records that move with their heads.
#pragma once

#include "metastore/metastore.h"
#include "metastore/updates.h"
#include "model/branch.h"

namespace lochan::stores {

// A run's branch comes to lie over its parent's layers, and a transaction's over those at its `base_version`. Any other
// lies over `main` at that version. All but a run's start with the namespaces beneath them.
void insert(Transaction& transaction, const model::Branch& branch);
void update(Transaction& transaction, const BranchId& id, const Updates<model::Branch>& updates);
// Puts the `past` between its parent and `main`, with no heads yet.
void insert_past(Transaction& transaction, const model::Branch& past);
// Lays a branch with no heads over `main` at its `base_version`, and gives it the namespaces that it lacks.
void lay_over_main(Transaction& transaction, const model::Branch& branch);
// Keeps the heads that a transaction has at that version, so that it can go back to them. `time` is that of the pin.
void pin_savepoint(Transaction& transaction, const BranchId& branch, model::CatalogVersion version);
void roll_back(Transaction& transaction, const BranchId& branch, model::CatalogVersion to, Time time);
// With all its records. Its heads must have ended.
void remove(Transaction& transaction, const BranchId& id);

std::optional<model::Branch> find(Transaction& transaction, const BranchId& id);
// The next three are about the branches that users have made. These also find one that has expired.
std::optional<model::Branch> find_branch(Transaction& transaction, const EnvironmentId& environment,
                                         std::string_view name);
std::vector<model::Branch> list_branches(Transaction& transaction, const EnvironmentId& environment);  // By name.
std::int64_t count_branches(Transaction& transaction, const EnvironmentId& environment);
bool has_plans(Transaction& transaction, const EnvironmentId& environment);
std::vector<model::Branch> hidden_branches_of(Transaction& transaction, const BranchId& parent);
std::vector<model::Branch> expired_branches(Transaction& transaction);
// The version of `main` that it lies over.
model::CatalogVersion main_version_beneath(Transaction& transaction, const BranchId& branch);

// These two return whether anything changed.
bool add_member(Transaction& transaction, const BranchId& branch, const SubjectId& subject);
bool remove_member(Transaction& transaction, const BranchId& branch, const SubjectId& subject);
bool is_member(Transaction& transaction, const BranchId& branch, const PrincipalId& principal);  // Also by a group.
Texts member_names(Transaction& transaction, const BranchId& branch);  // Each like "group analysts".

// Those with a head of the branch's own, dropped ones too, by name.
std::vector<model::Table> tables_changed_on(Transaction& transaction, const BranchId& branch);
// Dotted, as the layers beneath the branch's own have it. Empty if they lack the table, or have it as dropped.
std::string name_in_base(Transaction& transaction, const BranchId& branch, const TableId& table);
std::int64_t count_tables_changed_on(Transaction& transaction, const BranchId& branch);

// Records are writes, lineage and builds. This forgets the branch's for the tables that it has no head of.
void forget_records_without_head(Transaction& transaction, const BranchId& branch);
// Gives them, and its versions of artifacts, to the parent. No table then counts as fresher than `as_of`.
void move_records(Transaction& transaction, const BranchId& branch, const model::Environment& parent, Time as_of);
// Gives the parent the check results of the tables that the branch has heads of.
void move_check_results(Transaction& transaction, const BranchId& branch, const BranchId& parent);
// Copies the writes and the lineage of one table, as those of the run.
void copy_records(Transaction& transaction, const model::Table& table, const BranchId& to, const RunId& run);

// The earlier state of a table that the run has written before stays as it is.
void put(Transaction& transaction, const model::RunWrite& write);
std::vector<model::RunWrite> writes_of_run(Transaction& transaction, const RunId& run);
// For a table that is again as it was: the run that left it so counts as its last writer.
void renumber_run_write(Transaction& transaction, const TableId& table, model::CatalogVersion from,
                        model::CatalogVersion to);

}  // namespace lochan::stores
