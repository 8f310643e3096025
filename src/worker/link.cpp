#include "worker/link.h"

#include <format>

#include "base/json.h"

namespace lochan::worker {

Json Link::poll(std::string_view action, const Json& body, Seconds wait) {
  return post(std::format("/api/v1/workers/{}/{}?wait={:.3f}", worker_id_, action, wait.count()), body, wait);
}

Json Link::call(const std::string& lease, std::string_view action, const Json& body) {
  return post(std::format("/api/v1/leases/{}/{}", lease, action), body, {});
}

Json Link::post(std::string target, const Json& body, Seconds wait) {
  constexpr Seconds answer_limit{120};
  return client_
      .send({.method = "POST",
             .target = std::move(target),
             .json_body = dump_json(body),
             .time_limit = wait + answer_limit})
      .json();
}

}  // namespace lochan::worker
