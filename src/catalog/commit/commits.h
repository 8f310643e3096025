#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "catalog/lake.h"
#include "catalog/tables/tables.h"
#include "protocol/work/change.h"

namespace lochan::catalog {

// Throws `not_found` if the environment or the branch has been deleted.
void require_open_for_writing(Transaction& transaction, const model::Environment& environment);
// Throws unless the actor may write the table, or create it if there is none. Returns it if it exists.
std::optional<model::Table> check_writable(Transaction& transaction, const Actor& actor,
                                           const model::WriteTarget& target);

// Where a new table's files go.
std::string table_location(const model::Environment& environment, const TableName& name, const TableId& id);
// The table id that ends a folder's name, or none.
TableId id_in_location(const std::string& location);

struct TableWrite {
  model::WriteTarget target;
  work::TableChange change;
};

// Changes that make one version of the catalog: all land, or none. An id lands at most once.
struct ChangeSet {
  CommitId id = CommitId::make();
  std::vector<TableWrite> writes;
  int undo_days = 0;  // For a drop.
};

// More to do in the transaction of a commit.
using Also = std::function<void(Transaction&)>;

// The one path by which the content of tables and views changes. The new metadata is flushed first. Then the heads,
// the audit events, the lineage and whatever `also` does change in one transaction. Throws `commit_conflict` if someone
// else came first. After `unreachable` or a BrokenInvariant the outcome is unknown; any other error is a refusal.
void commit(Lake& lake, const Actor& actor, const ChangeSet& changes, const Also& also = {});

// The same for whatever a worker may send, which includes an edit of the catalog, an upload or a plain append. Each of
// those comes alone.
void apply(Lake& lake, const Actor& actor, const ChangeSet& changes, const Also& also = {});

// Makes the version that a commit's heads belong to. Throws `conflict` if the commit has made one before.
model::CatalogView next_view(Transaction& transaction, const model::Environment& environment,
                             const CommitId& id = CommitId::make());

// Gives a table a new head with the same files, in a version of its own: another name, state or description, or a drop.
// The table must have been read in this transaction.
model::TableHead revise_head(Transaction& transaction, const model::Environment& environment, const model::Table& table,
                             const CommitId& id = CommitId::make());

}  // namespace lochan::catalog
