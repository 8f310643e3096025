#include "base/version.h"
#include "queue/capacity.h"
#include "server/routes.h"
#include "server/scheduler.h"

namespace lochan::server {
namespace {

HttpResponse show_readiness(Call& call) {
  try {
    std::ignore = call.read([](Transaction& t) { return t.row("SELECT holder FROM scheduler"); });
  } catch (const Error&) {
    // Anyone may ask, so the cause stays in the log.
    return reply({{"status", "unavailable"}, {"detail", "The metastore does not answer."}}, 503);
  }
  return reply({{"status", "ready"}});
}

HttpResponse show_metrics(Call& call) {
  Services& services = call.services;
  return {.content_type = "text/plain; version=0.0.4; charset=utf-8",
          .body = services.metastore.read([&](Transaction& t) { return services.metrics.text(t, services.settings); })};
}

HttpResponse list_workers(Call& call) {
  return reply(call.read([&](Transaction& t) { return queue::list_workers(t, call.services.settings); }));
}

HttpResponse show_scheduler(Call& call) {
  return reply(call.read([&](Transaction& t) { return scheduler_status(t, call.services.settings); }));
}

HttpResponse show_info(Call& call) {
  const ArtifactLimits& limits = call.services.settings.artifacts;
  return reply({{"version", version()},
                {"is_local", call.services.is_local()},
                {"artifact_limits",
                 {{"max_file_bytes", limits.file_bytes_max},
                  {"max_bytes", limits.bytes_max},
                  {"max_files", limits.files_max}}}});
}

}  // namespace

std::vector<Route> instance_routes() {
  return {
      {"GET", "/healthz", Audience::anyone, "Answers while the server runs.",
       [](Call&) { return reply({{"status", "ok"}}); }},
      {"GET", "/readyz", Audience::anyone, "Answers 200 while the metastore does, and else 503.", show_readiness},
      {"GET", "/openapi.json", Audience::anyone, "These routes in OpenAPI 3.1.",
       [](Call&) { return reply(openapi_json()); }},
      {"GET", "/docs", Audience::anyone, "These routes as text.",
       [](Call&) { return HttpResponse{.content_type = "text/plain; charset=utf-8", .body = routes_markdown()}; }},
      {"GET", "/metrics", Audience::signed_in, "Counts for Prometheus.", show_metrics},
      {"GET", api + "/info", Audience::signed_in, "The instance's version, and its limits for artifacts.", show_info},
      {"GET", api + "/workers", access::Action::manage_environment, "List workers.", list_workers},
      {"GET", api + "/scheduler", access::Action::manage_environment, "Show who schedules, and how many tasks wait.",
       show_scheduler},
  };
}

}  // namespace lochan::server
