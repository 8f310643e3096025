// What Python and Spark tasks draw on: package indexes and clusters.
#include "base/json.h"
#include "pipelines/package_indexes.h"
#include "pipelines/programs.h"
#include "server/routes.h"

namespace lochan::server {
namespace {

HttpResponse add_index(Call& call) {
  return call.create([&](Transaction& t) { return pipelines::add_package_index(t, call.actor.caller, call.body); });
}

HttpResponse list_indexes(Call& call) { return reply(call.read(pipelines::list_package_indexes)); }

HttpResponse show_index(Call& call) {
  return reply(call.read([&](Transaction& t) { return pipelines::require_package_index(t, call.path.at("name")); }));
}

HttpResponse update_index(Call& call) {
  return reply(call.write([&](Transaction& t) {
    return pipelines::update_package_index(t, call.actor.caller, call.path.at("name"), call.body);
  }));
}

HttpResponse remove_index(Call& call) {
  return call.change(
      [&](Transaction& t) { pipelines::remove_package_index(t, call.actor.caller, call.path.at("name")); });
}

HttpResponse show_spark(Call& call) {
  return reply(call.read([&](Transaction& t) { return pipelines::spark_of(t, call.actor.environment); }));
}

HttpResponse set_spark(Call& call) {
  return reply(call.write([&](Transaction& t) { return pipelines::set_spark(t, call.actor, call.body); }));
}

}  // namespace

std::vector<Route> program_routes() {
  using enum access::Action;
  const std::string indexes = api + "/package-indexes";
  return {
      {"POST", indexes, manage_package_index, {"Register a package index.", "name! url! credential_secret"}, add_index},
      {"GET", indexes, manage_package_index, "List package indexes.", list_indexes},
      {"GET", indexes + "/{name}", manage_package_index, "Show a package index.", show_index},
      {"PATCH",
       indexes + "/{name}",
       manage_package_index,
       {"Change a package index.", "url credential_secret"},
       update_index},
      {"DELETE", indexes + "/{name}", manage_package_index, "Remove a package index.", remove_index},
      {"GET", environment_path + "/spark", manage_environment, "Show the environment's Spark cluster.", show_spark},
      {"PUT",
       environment_path + "/spark",
       manage_environment,
       {"Set it, with this right on the instance.", "master conf:object catalog_url"},
       set_spark},
  };
}

}  // namespace lochan::server
