// DROP TABLE, DROP VIEW, and CREATE and DROP SCHEMA. These check the actor's rights.
#pragma once

#include "catalog/tables/tables.h"
#include "protocol/work/change.h"

namespace lochan::catalog {

void apply_drop(Transaction& transaction, const Actor& actor, const TableName& name, const work::Drop& drop,
                int undo_days);
void apply_to_namespace(Transaction& transaction, const Actor& actor, const std::string& path,
                        const work::NamespaceChange& change, int undo_days);

}  // namespace lochan::catalog
