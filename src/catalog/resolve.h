#pragma once

#include "catalog/lake.h"

namespace lochan::catalog {

// The one door to a table's data. It answers for every table at one version of the metastore.
//
// `request` comes from the worker: {tables, history, list, target, since, care}. `context` was fixed when the work was
// queued: {target} as a WriteTarget, {repository} for a task, and {checked: {table_id, schema, snapshot}} to read a
// table as a check did. The answer is {relations, listing, target, care}. `relations` maps the key of each table asked
// for, and of each beneath a view, to the table with the actor's `policy` on it, or to the error that reading it gives.
Json resolve(Lake& lake, Transaction& transaction, const Actor& actor, const Json& request, const Json& context);

}  // namespace lochan::catalog
