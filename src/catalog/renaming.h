#pragma once

#include "catalog/tables.h"

namespace lochan::catalog {

// Changes the row alone, once the actor is found to have the rights at the new name.
void give_name(Transaction& transaction, const Actor& actor, const Table& table, const TableName& name);

// Grants and policies stay with the table. Views and projects name it, and so do not follow.
void rename_table(Transaction& transaction, const Actor& actor, const TableName& from, const TableName& to);

}  // namespace lochan::catalog
