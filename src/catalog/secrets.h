#pragma once

#include <string>

#include "access/envelope.h"
#include "catalog/actor.h"

// A secret is a JSON object of texts that can be written but not read back. No answer, error or audit event holds a
// value.
namespace lochan::catalog {

// `request` is {name, values}, and {use, use_target} to bind it at once.
Json create_secret(Transaction& transaction, const Actor& actor, const access::MasterKey& key, const Json& request);
Json list_secrets(Transaction& transaction, const Actor& actor);
Json rotate_secret(Transaction& transaction, const Actor& actor, const access::MasterKey& key, const std::string& name,
                   const Json& request);
Json bind_secret(Transaction& transaction, const Actor& actor, const std::string& name, const Json& request);
// The values, for the environment's own use. Throws if the secret is bound to another.
Json open_environment_secret(Transaction& transaction, const Environment& environment, const access::MasterKey& key,
                             const std::string& name);
// The same for a source database, to which it must be bound.
Json open_connection_secret(Transaction& transaction, const Environment& environment, const access::MasterKey& key,
                            const std::string& name);
// The same for the repository or package index to which it is bound.
Json open_bound_secret(Transaction& transaction, const Environment& environment, const access::MasterKey& key,
                       const std::string& name, std::string_view use, const std::string& target);
// Binds the unbound secrets that a repository or package index names. Whoever decides where secrets are sent must be
// allowed to manage them, in every environment that has one.
void approve_secrets(Transaction& transaction, const access::Caller& caller, std::string_view use, const Json& target);
// Whether there is one of that name for the environment's own use.
bool has_environment_secret(Transaction& transaction, const Environment& environment, const std::string& name);

void revoke_secret(Transaction& transaction, const Actor& actor, const std::string& name);

}  // namespace lochan::catalog
