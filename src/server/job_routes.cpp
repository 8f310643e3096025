#include "pipelines/jobs.h"
#include "pipelines/notifications.h"
#include "pipelines/runs.h"
#include "server/routes.h"

namespace lochan::server {
namespace {

Json named_job(Transaction& transaction, const Call& call) {
  return pipelines::require_job(transaction, call.actor, call.path.at("job"),
                                call.line(transaction, text_or(call.body, "repository", call.text("repository"))));
}

HttpResponse list_jobs(Call& call) {
  return reply(call.read(
      [&](Transaction& t) { return pipelines::list_jobs(t, call.actor, call.line(t, call.text("repository"))); }));
}

HttpResponse show_job(Call& call) {
  return reply(call.read([&](Transaction& t) { return pipelines::show_job(t, call.actor, named_job(t, call)); }));
}

HttpResponse start_job(Call& call) {
  const Settings& settings = call.services.settings;
  const Json start =
      call.write([&](Transaction& t) { return pipelines::start_job(t, call.actor, settings, named_job(t, call)); });
  if (start.contains("waiting")) return reply(start, 202);
  return reply(call.read([&](Transaction& t) {
    return pipelines::show_run(t, call.actor, settings, text_of(start, "run_id"), {});
  }),
               201);
}

template <bool IsPaused>
HttpResponse set_paused(Call& call) {
  return reply(call.write([&](Transaction& t) {
    pipelines::set_paused(t, call.actor, named_job(t, call), IsPaused, now());
    return pipelines::show_job(t, call.actor, named_job(t, call));
  }));
}

// A wait ends with the first attempt, since the next is half a minute away.
Json await_notification(const Call& call, const std::string& id) {
  return call.await(
      id, call.wait_deadline(), [&](Transaction& t) { return pipelines::show_notification(t, call.actor, id); },
      [](const Json& delivery) { return !delivery["last_result"].is_null(); });
}

HttpResponse test_notification(Call& call) {
  const auto add = [&](Transaction& t) { return pipelines::notify_test(t, call.actor, named_job(t, call)); };
  return reply(await_notification(call, call.services.metastore.write(add)), 202);
}

HttpResponse show_notification(Call& call) { return reply(await_notification(call, call.path.at("notification"))); }

}  // namespace

std::vector<Route> job_routes() {
  using access::Action;
  const std::string job = environment_path + "/jobs/{job}";
  return {
      {"GET", environment_path + "/jobs", Action::read_environment, {"List jobs.", "repository"}, list_jobs},
      {"GET", job, Action::read_environment, {"Show a job.", "repository"}, show_job},
      {"POST",
       job + "/runs",
       Action::run,
       {"Start a job, or let it wait for its project's active run.", "?repository"},
       start_job},
      {"POST", job + "/pause", Action::deploy, {"Pause a job's schedule.", "?repository"}, set_paused<true>},
      {"POST", job + "/resume", Action::deploy, {"Resume it from now.", "?repository"}, set_paused<false>},
      {"POST",
       job + "/notify-test",
       Action::deploy,
       {"Send a made-up notification.", "?repository ?wait:number"},
       test_notification},
      {"GET",
       environment_path + "/notifications/{notification}",
       {Action::read_environment, Action::deploy},
       {"Show or wait for a notification.", "?wait:number"},
       show_notification},
  };
}

}  // namespace lochan::server
