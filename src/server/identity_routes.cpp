#include "access/principals.h"
#include "access/tokens.h"
#include "server/routes.h"

namespace lochan::server {
namespace {

using access::Action;

HttpResponse show_caller(Call& call) {
  const access::Caller& caller = call.actor.caller;
  Json shown = {{"name", caller.name}, {"type", caller.type}, {"task_token", nullptr}};
  if (const auto& token = caller.task_token)
    shown["task_token"] = {{"environment", token->environment}, {"asset_scope", token->patterns}};
  return reply(shown);
}

HttpResponse create_principal(Call& call) {
  return call.create([&](Transaction& t) {
    return access::create_principal(t, call.actor.caller.id, text_of(call.body, "name"), text_of(call.body, "type"));
  });
}

HttpResponse list_principals(Call& call) {
  return reply_page(call, [&](Transaction& t) { return access::list_principals(t, call.text("q"), call.page()); });
}

HttpResponse show_principal(Call& call) {
  return reply(call.read([&](Transaction& t) { return access::require_principal(t, call.path.at("principal")); }));
}

HttpResponse deactivate_principal(Call& call) {
  return call.change(
      [&](Transaction& t) { access::deactivate_principal(t, call.actor.caller, call.path.at("principal")); });
}

HttpResponse issue_token(Call& call) {
  return call.create([&](Transaction& t) {
    return access::issue_token(t, call.actor.caller.id, call.path.at("principal"), call.body);
  });
}

HttpResponse list_tokens(Call& call) {
  return reply(call.read([&](Transaction& t) { return access::list_tokens(t, call.path.at("principal")); }));
}

HttpResponse revoke_token(Call& call) {
  return call.change([&](Transaction& t) {
    access::revoke_token(t, call.actor.caller, call.path.at("principal"), call.path.at("key"));
  });
}

HttpResponse mint_task_token(Call& call) {
  return call.create([&](Transaction& t) {
    const auto environment = catalog::require_environment(t, call.actor.caller, text_of(call.body, "environment"));
    return access::mint_task_token(t, {.key_id = call.key_id, .caller = call.actor.caller}, environment.scope(),
                                   call.body, call.services.settings.task_token_seconds_max);
  });
}

HttpResponse revoke_task_token(Call& call) {
  return call.change([&](Transaction& t) { access::revoke_task_token(t, call.actor.caller, call.path.at("key")); });
}

HttpResponse create_group(Call& call) {
  return call.create(
      [&](Transaction& t) { return access::create_group(t, call.actor.caller, text_of(call.body, "name")); });
}

HttpResponse list_groups(Call& call) {
  return reply_page(call, [&](Transaction& t) { return access::list_groups(t, call.text("q"), call.page()); });
}

HttpResponse delete_group(Call& call) {
  return call.change([&](Transaction& t) { access::delete_group(t, call.actor.caller, call.path.at("group")); });
}

HttpResponse list_members(Call& call) {
  return reply(call.read([&](Transaction& t) { return access::list_members(t, call.path.at("group")); }));
}

HttpResponse add_member(Call& call) {
  return call.change([&](Transaction& t) {
    access::add_member(t, call.actor.caller, call.path.at("group"), call.path.at("principal"));
  });
}

HttpResponse remove_member(Call& call) {
  return call.change([&](Transaction& t) {
    access::remove_member(t, call.actor.caller, call.path.at("group"), call.path.at("principal"));
  });
}

}  // namespace

std::vector<Route> identity_routes() {
  const std::string principal = api + "/principals/{principal}";
  const std::string group = api + "/groups/{group}";
  return {
      {"GET", api + "/whoami", Audience::signed_in, "Who the token belongs to.", show_caller},
      {"POST", api + "/principals", Action::manage_principal, {"Create a principal.", "name! type!"}, create_principal},
      {"GET",
       api + "/principals",
       Action::manage_principal,
       {"List principals.", "q limit:int cursor"},
       list_principals},
      {"GET", principal, Action::manage_principal, "Show a principal.", show_principal},
      {"DELETE", principal, Action::manage_principal, "Deactivate a principal.", deactivate_principal},
      {"POST",
       principal + "/tokens",
       Action::manage_token,
       {"Issue a token.", "name! expires_at ttl_seconds:int"},
       issue_token},
      {"GET", principal + "/tokens", Action::manage_token, "List a principal's tokens.", list_tokens},
      {"DELETE", principal + "/tokens/{key}", Action::manage_token, "Revoke a token.", revoke_token},
      {"POST",
       api + "/task-tokens",
       Action::mint_task_token,
       {"Mint a task token.", "principal environment! asset_scope:texts! ttl_seconds:int!"},
       mint_task_token},
      {"DELETE", api + "/task-tokens/{key}", Action::mint_task_token, "Revoke a task token.", revoke_task_token},
      {"POST", api + "/groups", Action::manage_group, {"Create a group.", "name!"}, create_group},
      {"GET", api + "/groups", Action::manage_group, {"List groups.", "q limit:int cursor"}, list_groups},
      {"DELETE", group, Action::manage_group, "Delete a group.", delete_group},
      {"GET", group + "/members", Action::manage_group, "List a group's members.", list_members},
      {"PUT", group + "/members/{principal}", Action::manage_group, "Add a member.", add_member},
      {"DELETE", group + "/members/{principal}", Action::manage_group, "Remove a member.", remove_member},
  };
}

}  // namespace lochan::server
