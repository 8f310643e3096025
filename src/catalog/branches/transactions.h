// A client's transaction is a hidden branch over one version of the catalog, and its commit is a merge.
#pragma once

#include <set>

#include "catalog/branches/merging.h"

namespace lochan::catalog {

// Each actor here works on the branch that the client has connected to. A copy may be thrown away, so a step whose
// write to the metastore fails can be taken back.
class ClientTransaction {
 public:
  // Call it for each statement. The first one fixes what all see. Returns the actor within the transaction.
  Actor enter(Transaction& transaction, const Actor& actor, Seconds statement_time_max, bool may_write);
  [[nodiscard]] bool has_started() const { return branch_.has_value(); }
  [[nodiscard]] bool may_have_written() const { return start_.has_value(); }
  void note_read(const TableId& table) { reads_.insert(table); }
  // A blind one adds rows, and has read no table.
  void note_write(const TableName& table, bool is_blind) {
    (is_blind ? blindly_written_ : otherwise_written_).insert(table.key());
  }

  // Savepoints are numbered from 0. Going back to one keeps it, and forgets the later ones.
  void add_savepoint() { savepoints_.emplace_back(); }
  void keep_savepoints(std::size_t count) { savepoints_.resize(count); }
  void roll_back_to(Lake& lake, const Actor& actor, std::size_t savepoint);

  // Throws `commit_conflict` if someone else has changed a table that it did more than add to or, with `checks_reads`,
  // one that it read. It must then be rolled back, as is one that has written nothing.
  void commit(Lake& lake, const Actor& actor, int undo_days, bool checks_reads) const;
  void roll_back(Lake& lake) const;

 private:
  // As things stood before a write.
  struct Mark {
    model::CatalogVersion version = 0;
    Time time;
    Texts namespaces;
  };

  std::vector<ForkedTable> tables_to_commit(Transaction& transaction, const Actor& actor, bool checks_reads) const;
  bool rebase(Lake& lake, const Actor& actor, std::map<TableId, std::optional<work::PlainAppend>>& inserts) const;

  std::optional<model::Branch> branch_;
  std::optional<Mark> start_;                    // Absent until a statement may have written.
  std::vector<std::optional<Mark>> savepoints_;  // Each is absent until one after it may have.
  std::set<TableId> reads_;
  std::set<std::string> blindly_written_, otherwise_written_;
};

}  // namespace lochan::catalog
