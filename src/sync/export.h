#pragma once

#include "sync/stop.h"
#include "sync/syncs.h"

namespace lochan::sync {

struct ExportRequest {
  bool resumes = false;
  std::string run_id;  // To resume; empty for the newest that is incomplete.

  // Never called at the same time.
  std::function<void(const std::string& run_id)> started;
  std::function<void(const std::string& text)> notice;
  std::function<void(const Json& report)> table_ended;
  std::function<void(const Json& progress)> watch;  // See Transfer.
};

struct Exported {
  Json run;  // {run_id, sync_id, status, tables}
  Code code = Code::ok;
};

// Runs a sync to its folders.
Exported export_tables(LogDatabase& log, const Credentials& credentials, const Sync& sync,
                       const ExportRequest& request);

}  // namespace lochan::sync
