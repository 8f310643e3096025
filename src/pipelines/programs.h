// What the server does for tasks that run another program: Python or Spark.
#pragma once

#include "access/envelope.h"
#include "catalog/actor.h"

namespace lochan::pipelines {

// The rest of an attempt's order: its token, and the code and indexes or the cluster.
Json provision_attempt(Transaction& transaction, const catalog::Actor& actor, const access::MasterKey& key,
                       const std::string& task_id, const Json& task);
// Ends its token, the queries made with that, and its upload.
void release_attempt(Transaction& transaction, const std::string& task_id);

// {master, conf, catalog_url}. A null master removes the cluster.
Json set_spark(Transaction& transaction, const catalog::Actor& actor, const Json& request);
Json spark_of(Transaction& transaction, const catalog::Environment& environment);

}  // namespace lochan::pipelines
