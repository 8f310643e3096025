#pragma once

#include <string>

#include "access/envelope.h"
#include "base/settings.h"
#include "metastore/paging.h"
#include "queue/scratch.h"
#include "queue/work.h"

namespace lochan::pipelines {

// A worker reads and validates a project; the server then holds it against the environment and records the version.
// A `deploy` makes that version current, a `dry_run` records none, and a `build` records one for a working folder.
class Deploys final : public queue::WorkHandler {
 public:
  Deploys(const Settings& settings, queue::Scratch scratch, const access::MasterKey& key)
      : settings_(settings), scratch_(std::move(scratch)), key_(key) {}

  // `request` is {repository, kind, ref, to_sha, to_previous}. Returns the id. A `rollback` needs no worker, and ends
  // at once.
  static std::string submit(Transaction& transaction, const catalog::Actor& actor, const Json& request);
  // The working folder's files are at Scratch::upload(id).
  static void submit_build(Transaction& transaction, const catalog::Actor& actor, const std::string& id,
                           const std::string& repository);

  Json show(Transaction& transaction, const catalog::Actor& actor, const std::string& id) const;
  static metastore::Page list(Transaction& transaction, const catalog::Actor& actor, const std::string& repository,
                              const metastore::PageRequest& request);

  Json start(Transaction& transaction, const catalog::Actor& actor, const queue::Work& work) override;
  void finish(Transaction& transaction, const catalog::Actor& actor, const queue::Work& work,
              const Json& report) override;

 private:
  const Settings& settings_;
  queue::Scratch scratch_;
  const access::MasterKey& key_;
};

}  // namespace lochan::pipelines
