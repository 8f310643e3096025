#pragma once

#include "access/secrets/master_key.h"
#include "catalog/lake.h"
#include "queue/work.h"

namespace lochan::pipelines {

// The attempts of tasks, each of which is one piece of work.
class Tasks final : public queue::WorkHandler {
 public:
  explicit Tasks(const access::MasterKey& master_key) : master_key_(master_key) {}

  queue::Started start(Transaction& transaction, const Actor& actor, const queue::Work& work) override;
  void finish(Transaction& transaction, const Actor& actor, const queue::Work& work,
              const work::Report& report) override;
  void log(Transaction& transaction, const queue::Work& work, std::string_view text) override;

 private:
  const access::MasterKey& master_key_;
};

// Before a task reads tables that its spec does not name, so that its log is kept from those who may not read them.
void note_late_reads(catalog::Lake& lake, const LeaseId& lease, const Texts& names);

}  // namespace lochan::pipelines
