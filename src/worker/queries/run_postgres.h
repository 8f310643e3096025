#pragma once

#include "model/postgres_client.h"
#include "worker/runtime/job.h"

namespace lochan::worker {

// Runs or describes a statement that came through the PostgreSQL port.
void run_for_postgres(Job& job, const std::string& given_sql, const model::PostgresClient& client,
                      const std::string& encoded_uri);

}  // namespace lochan::worker
