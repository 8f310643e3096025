// What each kind of query needs, checked before it joins the queue.
#pragma once

#include "access/actor.h"
#include "base/settings.h"
#include "protocol/api/queries.h"
#include "protocol/api/tables.h"
#include "queue/scratch.h"
#include "queue/work.h"

namespace lochan::queries {

// Queues it with no check. The request's target, if it has one, becomes the context's. Each kind has its usual placing.
QueryId submit(Transaction& transaction, const Actor& actor, model::QueryRequest request,
               model::WorkContext context = {}, const std::optional<queue::Placing>& placing = {},
               QueryId id = QueryId::make());

// Without a target, the statement may name one of its own.
QueryId submit_sql(Transaction& transaction, const Actor& actor, const Settings& settings,
                   const api::SubmitQuery& request);
// It may only read. `context` may say how to read a checked table, or give tables `aliases`.
QueryId submit_read(Transaction& transaction, const Actor& actor, const Settings& settings, const std::string& sql,
                    const std::optional<model::ResultRequest>& result, model::WorkContext context = {});
void submit_for_postgres(Transaction& transaction, const Actor& actor, const Settings& settings, const std::string& sql,
                         const model::PostgresClient& client, const QueryId& id);

// Its status will have `snapshots`.
QueryId submit_trace(Transaction& transaction, const Actor& actor, const Settings& settings, const std::string& table,
                     const std::string& condition);
// Its status will have `columns`.
QueryId submit_policy_check(Transaction& transaction, const Actor& actor, const Settings& settings,
                            const model::PolicyDraft& draft);
QueryId submit_external(Transaction& transaction, const Actor& actor, const TableName& name,
                        const api::CreateExternalTable& request);

// Refuses a load that is bound to fail, before its file is sent.
void check_load(Transaction& transaction, const Actor& actor, const model::LoadTarget& target);

}  // namespace lochan::queries
