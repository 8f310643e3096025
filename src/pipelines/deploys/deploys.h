// A worker reads and validates a project; the server then holds it against the environment and records the version.
#pragma once

#include "access/secrets/master_key.h"
#include "base/settings.h"
#include "protocol/api/deploys.h"
#include "queue/scratch.h"
#include "queue/work.h"

namespace lochan::pipelines {

// A rollback needs no worker, and ends at once.
DeployId submit_deploy(Transaction& transaction, const Actor& actor, const api::SubmitDeploy& request);
// The working folder's files are at Scratch::upload(id).
void submit_build(Transaction& transaction, const Actor& actor, const DeployId& id, const api::SubmitBuild& request);

class Deploys final : public queue::WorkHandler {
 public:
  Deploys(const Settings& settings, queue::Scratch scratch, const access::MasterKey& key)
      : settings_(settings), scratch_(std::move(scratch)), key_(key) {}

  queue::Started start(Transaction& transaction, const Actor& actor, const queue::Work& work) override;
  void finish(Transaction& transaction, const Actor& actor, const queue::Work& work,
              const work::Report& report) override;

 private:
  const Settings& settings_;
  queue::Scratch scratch_;
  const access::MasterKey& key_;
};

}  // namespace lochan::pipelines
