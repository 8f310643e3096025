#include "catalog/connections.h"

#include <format>

#include "base/error.h"
#include "base/json.h"
#include "catalog/secrets.h"

namespace lochan::catalog {
namespace {

std::string connection_binding(const Actor& actor) { return actor.environment.id + "/connection"; }

}  // namespace

Json keep_connection(Transaction& transaction, const Actor& actor, const access::MasterKey& key, const Json& request) {
  const Json given = {{"url", text_or(request, "url")}, {"password", text_or(request, "password")}};
  Json kept = {{"secret", text_or(request, "secret")},
               {"given", key.seal(dump_json(given), connection_binding(actor))}};
  open_connection(transaction, actor, key, kept);
  return kept;
}

Json open_connection(Transaction& transaction, const Actor& actor, const access::MasterKey& key, const Json& kept) {
  actor.caller.require(access::Action::manage_connection, actor.scope());
  Json connection =
      kept.contains("given") ? parse_json(key.open(kept["given"], connection_binding(actor))) : Json::object();
  if (const std::string name = text_or(kept, "secret"); !name.empty()) {
    const Json values = open_connection_secret(transaction, actor.environment, key, name);
    // Its password would go to a server that it was not meant for.
    if (values.contains("url") && !text_or(connection, "url").empty())
      throw Error(ErrorKind::invalid, std::format("The secret '{}' has a URL of its own.", name), "Give no other.");
    connection.update(values);
  }
  if (text_or(connection, "url").empty())
    throw Error(ErrorKind::invalid, "No database is named.", "Give its URL, or a secret that has the key url.");
  connection["may_read_any_file"] = actor.caller.may(access::Action::manage_repository, {});
  return connection;
}

}  // namespace lochan::catalog
