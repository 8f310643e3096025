#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include "server/http.h"

namespace lochan::daemon {

struct LocalOptions {
  std::filesystem::path data_folder;
  std::string host;  // Empty for loopback.
  int port = 8765;
  std::optional<server::Certificate> certificate;
  bool logs_requests = false;
};

// Runs a server and its worker on this machine until told to stop. Throws `usage` if the folder or port cannot be used,
// and `config` or `storage` if the instance cannot be prepared.
void run_local(const LocalOptions& options);

}  // namespace lochan::daemon
