#pragma once

#include <string>

#include "access/envelope.h"
#include "access/throttle.h"
#include "base/settings.h"
#include "catalog/lake.h"
#include "pipelines/deploys.h"
#include "pipelines/tasks.h"
#include "queue/dispatcher.h"
#include "queue/queries.h"

namespace lochan::server {

// Everything that routes and housekeeping act on.
struct Services {
  Services(const Settings& instance_settings, metastore::Metastore& shared_metastore,
           const queue::Scratch& shared_scratch, std::string token_for_workers, access::MasterKey key)
      : settings(instance_settings),
        metastore(shared_metastore),
        scratch(shared_scratch),
        worker_token(std::move(token_for_workers)),
        master_key(std::move(key)) {}

  const Settings& settings;
  metastore::Metastore& metastore;
  queue::Scratch scratch;
  std::string worker_token;
  access::MasterKey master_key;
  access::Throttle throttle;
  storage::Mounts mounts{scratch.store, static_cast<std::size_t>(settings.storage_cache_bytes / 8)};  // Only metadata.
  catalog::Lake lake{metastore, mounts, master_key};
  queue::Queries queries{settings, scratch};
  pipelines::Deploys deploys{settings, scratch};
  pipelines::Tasks tasks;
  queue::Dispatcher dispatcher{
      lake, {{queue::WorkKind::query, &queries}, {queue::WorkKind::deploy, &deploys}, {queue::WorkKind::task, &tasks}}};
};

}  // namespace lochan::server
