#pragma once

#include <string>

#include "base/json_fwd.h"
#include "protocol/client.h"

namespace lochan::worker {

struct Identity {
  std::string id;
  std::string server_url;
  std::string token;
};

// One thread's connection to the server.
class Link {
 public:
  explicit Link(const Identity& identity) : client_(identity.server_url, identity.token), worker_id_(identity.id) {}

  // A long poll on one of the worker's own routes.
  Json poll(std::string_view action, const Json& body, Seconds wait);
  // A call about a piece of work.
  Json call(const std::string& lease, std::string_view action, const Json& body);

 private:
  Json post(std::string target, const Json& body, Seconds wait);

  protocol::Client client_;
  std::string worker_id_;
};

}  // namespace lochan::worker
