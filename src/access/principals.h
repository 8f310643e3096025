#pragma once

#include <string>
#include <string_view>

#include "access/rights.h"
#include "metastore/paging.h"

// Principals and groups, as the API shows them.
namespace lochan::access {

// `creator_id` is empty for the first administrator.
Json create_principal(Transaction& transaction, const std::string& creator_id, const std::string& name,
                      std::string_view type);
Json find_principal(Transaction& transaction, std::string_view name);  // Or null.
Json require_principal(Transaction& transaction, std::string_view name);
metastore::Page list_principals(Transaction& transaction, std::string_view search,
                                const metastore::PageRequest& request);
void deactivate_principal(Transaction& transaction, const Caller& caller, std::string_view name);

Json create_group(Transaction& transaction, const Caller& caller, const std::string& name);
Json require_group(Transaction& transaction, std::string_view name);
metastore::Page list_groups(Transaction& transaction, std::string_view search, const metastore::PageRequest& request);
// Its grants and policies go with it.
void delete_group(Transaction& transaction, const Caller& caller, std::string_view name);

Json list_members(Transaction& transaction, std::string_view group);
void add_member(Transaction& transaction, const Caller& caller, std::string_view group, std::string_view principal);
void remove_member(Transaction& transaction, const Caller& caller, std::string_view group, std::string_view principal);

// The id of whichever is named, or empty if neither is. Throws `invalid` for both.
std::string subject_id(Transaction& transaction, const std::string& principal, const std::string& group);
// The same from a request's `principal` or `group`, one of which it must have.
std::string required_subject_id(Transaction& transaction, const Json& request);

// Selects `principal_id`, `group_id` and `subject` for a row that has a `subject_id`, with the joins that they need.
inline constexpr std::string_view subject_columns =
    "p.id AS principal_id, gr.id AS group_id, "
    "coalesce('group ' || gr.name, CASE p.type WHEN 'USER' THEN 'user ' ELSE 'service ' END || p.name) AS subject";
inline constexpr std::string_view subject_joins =
    "LEFT JOIN principals AS p ON p.id = subject_id LEFT JOIN groups AS gr ON gr.id = subject_id";

// Call it after a change: throws `conflict` if the instance now has no active administrator.
void require_an_admin_left(Transaction& transaction);

}  // namespace lochan::access
