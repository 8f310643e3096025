#pragma once

#include "access/envelope.h"
#include "catalog/actor.h"

// The way to a source database, from the request that gives it to the worker that uses it. It is {url, user, password}
// from the request, over which go those of a secret.
namespace lochan::catalog {

// What queued work keeps of a request's {url, password, secret}. Nothing in it can be read without the master key.
Json keep_connection(Transaction& transaction, const Actor& actor, const access::MasterKey& key, const Json& request);

// Checks the right again, since the work may have waited. Adds `may_read_any_file`.
Json open_connection(Transaction& transaction, const Actor& actor, const access::MasterKey& key, const Json& kept);

}  // namespace lochan::catalog
