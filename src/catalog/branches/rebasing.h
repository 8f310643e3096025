// Rows that a transaction has only added to a table need not conflict with what others did to it.
#pragma once

#include "catalog/branches/merging.h"

namespace lochan::catalog {

// Gives the branch the table as its parent has it now, with those rows added. `within` works on the branch. Throws
// `commit_conflict` if the table's name, columns or layout have changed.
void rebase_inserts(Lake& lake, const Actor& within, const ForkedTable& forked, const work::PlainAppend& inserts);
// What the branch has added to the table, which it has changed in no other way. Absent if that is nothing.
std::optional<work::PlainAppend> inserts_of(Lake& lake, const model::Table& table, const model::Table& before);

}  // namespace lochan::catalog
