#include "server/routes.h"

#include <format>

#include "access/tokens.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "base/version.h"
#include "protocol/errors.h"

namespace lochan::server {
namespace {

constexpr std::int64_t large_json_bytes_max = 64 << 20;

std::vector<Route> instance_routes() {
  return {
      {"GET", "/healthz", Audience::anyone, "Answers while the server runs.",
       [](Call&) { return reply({{"status", "ok"}}); }},
      {"GET", api + "/info", Audience::signed_in, "The instance's version.",
       [](Call&) { return reply({{"version", version()}, {"is_local", true}}); }},
      {"GET", api + "/whoami", Audience::signed_in, "Who the token belongs to.",
       [](Call& call) {
         return reply({{"name", call.actor.caller.name}, {"type", call.actor.caller.type}, {"task_token", nullptr}});
       }},
  };
}

// Fills `names` from the segments in braces.
bool matches(std::string_view pattern, const std::vector<std::string>& path,
             std::map<std::string, std::string>& names) {
  std::vector<std::pair<std::string_view, std::string_view>> found;
  for (const std::string& segment : path) {
    if (pattern.empty()) return false;
    const std::string_view expected = pattern.substr(1, pattern.find('/', 1) - 1);
    pattern.remove_prefix(expected.size() + 1);
    if (expected.starts_with('{')) {
      found.emplace_back(expected.substr(1, expected.size() - 2), segment);
    } else if (expected != segment) {
      return false;
    }
  }
  if (!pattern.empty()) return false;
  for (const auto& [name, value] : found) names.emplace(name, value);
  return true;
}

const Route& find_route(Call& call) {
  const HttpRequest& request = call.request;
  for (const Route& route : all_routes()) {
    if (route.method == request.method && matches(route.path, request.path, call.path)) return route;
  }
  throw Error(ErrorKind::not_found,
              std::format("There is no route {} {}.", excerpt(request.method), excerpt('/' + join(request.path, "/"))));
}

Error unauthenticated(const HttpRequest& request) {
  return {ErrorKind::unauthenticated,
          request.bearer_token.empty() ? "The request has no token." : "The token is not valid.",
          "Sign in with `lochan login`."};
}

void require_action(Transaction& transaction, const Call& call, access::Action action) {
  const catalog::Actor& actor = call.actor;
  if (call.path.contains("table")) {
    const TableName name = call.table();
    const auto table = catalog::find_table(transaction, actor.environment, name.dotted());
    actor.caller.require(action, actor.scope(name.namespace_path, table ? table->id : ""),
                         "the table " + name.dotted());
  } else if (call.path.contains("namespace")) {
    actor.caller.require(action, actor.scope(call.path.at("namespace")), "the namespace " + call.path.at("namespace"));
  } else {
    actor.caller.require(action, actor.scope(),
                         call.path.contains("env") ? "the environment " + actor.environment.name : "the instance");
  }
}

void authorize(Call& call, const Right& right) {
  if (right == Right(Audience::anyone)) return;
  if (right == Right(Audience::workers)) {
    if (!equal_secrets(call.request.bearer_token, call.services.worker_token)) throw unauthenticated(call.request);
    return;
  }
  call.services.metastore.read([&](Transaction& transaction) {
    const auto principal_id = access::authenticate(transaction, call.request.bearer_token);
    if (!principal_id) throw unauthenticated(call.request);
    call.actor.caller = access::Caller::load(transaction, *principal_id);
    if (call.path.contains("env")) {
      call.actor.environment = catalog::require_environment(transaction, call.actor.caller, call.path.at("env"));
    }
    if (const auto* action = std::get_if<access::Action>(&right)) require_action(transaction, call, *action);
  });
}

void check_size(std::uint64_t bytes, std::int64_t bytes_max) {
  if (std::cmp_less_equal(bytes, bytes_max)) return;
  throw Error(ErrorKind::too_large, std::format("The request is larger than {}.", counted(bytes_max, "byte")));
}

Json read_json(const HttpRequest& request, std::int64_t bytes_max) {
  std::string text;
  request.read_body([&](std::string_view piece) {
    check_size(text.size() + piece.size(), bytes_max);
    text += piece;
  });
  Json body = text.empty() ? Json::object() : parse_json(text, "The request's body");
  if (!body.is_object()) throw Error(ErrorKind::invalid, "The request's body must be a JSON object.");
  return body;
}

HttpResponse run(Services& services, const HttpRequest& request) {
  Call call{.services = services, .request = request};
  const Route& route = find_route(call);
  const std::int64_t bytes_max =
      route.body == Body::json ? services.settings.json_body_bytes_max : large_json_bytes_max;
  if (route.body != Body::stream) check_size(request.body_bytes.value_or(0), bytes_max);
  authorize(call, route.right);
  if (route.body != Body::stream) call.body = read_json(request, bytes_max);
  return route.handle(call);
}

std::string_view right_name(const Right& right) {
  if (const auto* action = std::get_if<access::Action>(&right)) return to_string(*action);
  static constexpr std::array<std::string_view, 3> audiences{"none", "any token", "worker token"};
  return audiences.at(std::to_underlying(std::get<Audience>(right)));
}

}  // namespace

std::span<const Route> all_routes() {
  static const std::vector<Route> routes = [] {
    std::vector<Route> all;
    for (const auto& group : {instance_routes(), catalog_routes(), query_routes(), project_routes(), worker_routes()}) {
      all.insert(all.end(), group.begin(), group.end());
    }
    return all;
  }();
  return routes;
}

HttpResponse serve(Services& services, const HttpRequest& request) {
  try {
    return run(services, request);
  } catch (const FieldError& error) {
    Json body = protocol::error_to_json(error);
    body["detail"] = {{{"type", error.is_missing() ? "missing" : "type_error"},
                       {"loc", Json::array({"body", error.key()})},
                       {"msg", error.what()}}};
    return reply(body, protocol::http_status(error.kind()));
  } catch (...) {
    const Error error = current_error();
    const int status = protocol::http_status(error.kind());
    if (status >= 500) log_error(std::format("{} /{}: {}", request.method, join(request.path, "/"), error.what()));
    HttpResponse response = reply(protocol::error_to_json(error), status);
    if (error.kind() == ErrorKind::unauthenticated) response.headers["WWW-Authenticate"] = "Bearer";
    return response;
  }
}

Json routes_json() {
  Json list = Json::array();
  for (const Route& route : all_routes()) {
    list.push_back({{"method", route.method},
                    {"path", route.path},
                    {"right", right_name(route.right)},
                    {"summary", route.summary}});
  }
  return list;
}

std::string routes_markdown() {
  std::string page =
      "# Routes\n\nGenerated by `./dev docs`. [api.md](api.md) describes what the routes take and give. A right is "
      "asked "
      "on the narrowest\nthing that the path names: table, namespace, environment or instance.\n\n"
      "| Route | Right | Purpose |\n|---|---|---|\n";
  for (const Route& route : all_routes()) {
    page += std::format("| `{} {}` | {} | {} |\n", route.method, route.path, right_name(route.right), route.summary);
  }
  return page;
}

}  // namespace lochan::server
