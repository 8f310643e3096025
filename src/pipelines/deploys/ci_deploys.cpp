#include "pipelines/deploys/ci_deploys.h"

#include "access/identity/ci_tokens.h"
#include "base/text.h"
#include "metastore/stores/access/sign_in.h"
#include "metastore/stores/access/tokens.h"
#include "pipelines/deploys/deploys.h"

namespace lochan::pipelines {

DeployId submit_ci_deploy(Transaction& transaction, const Actor& actor, const TokenId& key_id,
                          api::SubmitDeploy request) {
  const api::CiScope scope = access::scope_of_ci_token(transaction, key_id);
  const auto refuse = [&](const std::string& message) { throw access::beyond_ci_token(actor.caller, message); };
  if (scope.used) refuse("This CI token has queued its one deploy. Exchange a new ID token.");
  if (scope.environment != actor.environment.name || to_lower(scope.repository) != to_lower(request.repository))
    refuse(std::format("This CI token is for {} in {}.", scope.repository, scope.environment));
  if (std::ranges::none_of(scope.kinds, [&](model::CiKind kind) { return to_string(kind) == to_string(request.kind); }))
    refuse(std::format("The rule of this CI token does not allow the kind {}.", request.kind));
  // A value that dbt renders is code, and the rule trusts only the commit.
  if (!request.given.vars.empty() || !request.given.env_vars.empty())
    refuse("A CI token gives a project no variables. Put their values in lochan.yaml.");
  if (!request.ref && !scope.sha.empty()) request.ref = scope.sha;
  if (request.kind == api::AskedDeployKind::deploy && request.ref != scope.sha)
    refuse(std::format("This CI token deploys only its job's commit, {}. Leave the ref out.", scope.sha));
  DeployId id = submit_deploy(transaction, actor, request);
  stores::update(transaction, key_id, {{&model::Token::deploy_id, id}});
  return id;
}

std::string ci_objection(Transaction& transaction, const model::DeployRecord& deploy) {
  const auto token = stores::token_of_deploy(transaction, deploy.id);
  if (!token) return {};
  if (token->revoked_at) return "The trust rule that allowed this deploy has been changed or deleted.";
  // A branch may be named like a commit.
  const bool is_other = deploy.kind == model::DeployKind::deploy && !deploy.resolved_sha.empty() &&
                        deploy.resolved_sha != token->commit_sha;
  return is_other ? "The commit that was fetched is not that of the CI job." : "";
}

bool may_start_jobs(Transaction& transaction, const DeployId& deploy) {
  const auto token = stores::token_of_deploy(transaction, deploy);
  return !token ||
         std::ranges::any_of(stores::trust_rules(transaction, token->rule_id), &model::TrustRule::start_on_deploy_jobs);
}

}  // namespace lochan::pipelines
